package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapRefusedException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.CRC32C;

/**
 * The last bytes of a segment file, which PMDK never uses. The label is read with plain I/O, so that a truncated,
 * foreign or damaged file is refused before PMDK maps it. PMDK trusts its metadata, and would crash the process on such
 * a file.
 *
 * <pre>
 *  0  magic            8  format version    12  CRC of PMDK's metadata
 * 16  size of the file                      24  offset of the extent list
 * 32  end of PMDK's metadata                40  CRC of the bytes above
 * </pre>
 *
 * <p>The metadata CRC covers PMDK's root pointer, lanes and chunk headers. These never change, because all of a
 * segment's extents are allocated when the segment is created.
 *
 * <p>An instance is immutable.
 */
final class SegmentLabel {
    static final int FORMAT_VERSION = 2;
    static final int BYTES = 44;

    private static final long MAGIC = 0x5041_4548_4d45_4d50L; // "PMEMHEAP"
    private static final int OLDEST_VERSION = 1;
    private static final int VERSION = 8;
    private static final int CRC = BYTES - Integer.BYTES;
    private static final int POOL_ROOT_POINTER = 6144;
    private static final int POOL_LANES = 8192;
    private static final int MAX_METADATA_BYTES = 8 << 20;

    private final Path file;
    private final int metadataCrc;
    final long sizeBytes;
    final long listOffset;
    private final long metadataEnd;

    private SegmentLabel(Path file, int metadataCrc, long sizeBytes, long listOffset, long metadataEnd) {
        this.file = file;
        this.metadataCrc = metadataCrc;
        this.sizeBytes = sizeBytes;
        this.listOffset = listOffset;
        this.metadataEnd = metadataEnd;
    }

    static void write(Path file, long listOffset, long metadataEnd) {
        try (RandomAccessFile out = new RandomAccessFile(file.toFile(), "rw")) {
            long end = Math.min(metadataEnd, MAX_METADATA_BYTES);
            ByteBuffer label = ByteBuffer.allocate(BYTES).order(ByteOrder.LITTLE_ENDIAN);
            label.putLong(MAGIC).putInt(FORMAT_VERSION).putInt(metadataCrc(out, end));
            label.putLong(out.length()).putLong(listOffset).putLong(end).putInt(crc(label.array()));
            out.seek(out.length() - BYTES);
            out.write(label.array());
        } catch (IOException e) {
            throw new HeapException("Cannot label " + file + ": " + e.getMessage(), e);
        }
    }

    static SegmentLabel read(Path file) {
        ByteBuffer label = ByteBuffer.allocate(BYTES).order(ByteOrder.LITTLE_ENDIAN);
        long length;
        try (RandomAccessFile in = new RandomAccessFile(file.toFile(), "r")) {
            length = in.length();
            if (length >= BYTES) {
                in.seek(length - BYTES);
                in.readFully(label.array());
            }
        } catch (IOException e) {
            throw HeapPath.unreadable(file, e);
        }
        if (label.getLong() != MAGIC) {
            throw new HeapDamagedException(
                    file.toString(),
                    length == 0
                            ? "the file is empty"
                            : "the file is cut short at " + length + " bytes, or is no segment");
        }
        if (label.getInt(CRC) != crc(label.array()) && !isHalfUpgraded(label)) {
            throw new HeapDamagedException(file.toString(), "its label fails its checksum");
        }
        int version = label.getInt();
        if (version < OLDEST_VERSION || version > FORMAT_VERSION) {
            throw new HeapRefusedException(
                    file + " has format version " + version + ", and this release reads versions " + OLDEST_VERSION
                            + " to " + FORMAT_VERSION + ". Run the release that wrote it, or a newer one.");
        }
        SegmentLabel result = new SegmentLabel(file, label.getInt(), label.getLong(), label.getLong(), label.getLong());
        if (result.sizeBytes != length) {
            throw new HeapDamagedException(file.toString(), "it has " + length + " bytes, not " + result.sizeBytes);
        }
        return result;
    }

    /**
     * Durably sets the label's version to {@link #FORMAT_VERSION}, after which earlier releases refuse the file. The
     * label must have been accepted by {@link #read}.
     */
    static void upgrade(Path file) {
        try (RandomAccessFile out = new RandomAccessFile(file.toFile(), "rw")) {
            byte[] label = new byte[BYTES];
            out.seek(out.length() - BYTES);
            out.readFully(label);
            byte[] upgraded = withVersion(label, FORMAT_VERSION);
            if (!Arrays.equals(label, upgraded)) {
                out.seek(out.length() - BYTES);
                out.write(upgraded);
                out.getFD().sync();
            }
        } catch (IOException e) {
            throw new HeapException("Cannot label " + file + ": " + e.getMessage(), e);
        }
    }

    /**
     * Returns whether the label's CRC matches the other supported version. On persistent memory, a power loss during an
     * {@link #upgrade} can persist the new version without the new CRC, or the reverse.
     */
    private static boolean isHalfUpgraded(ByteBuffer label) {
        byte[] bytes = new byte[BYTES];
        label.duplicate().clear().get(bytes);
        int version = label.getInt(VERSION);
        return (version == OLDEST_VERSION || version == FORMAT_VERSION)
                && label.getInt(CRC)
                        == crc(withVersion(bytes, version == OLDEST_VERSION ? FORMAT_VERSION : OLDEST_VERSION));
    }

    private static byte[] withVersion(byte[] label, int version) {
        byte[] changed = label.clone();
        ByteBuffer.wrap(changed)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(VERSION, version)
                .putInt(CRC, crc(changed));
        return changed;
    }

    void verifyMetadata() {
        try (RandomAccessFile in = new RandomAccessFile(file.toFile(), "r")) {
            if (metadataCrc(in, metadataEnd) != metadataCrc) {
                throw new HeapDamagedException(file.toString(), "PMDK's metadata fails its checksum");
            }
        } catch (IOException e) {
            throw HeapPath.unreadable(file, e);
        }
    }

    private static int metadataCrc(RandomAccessFile in, long metadataEnd) throws IOException {
        CRC32C crc = new CRC32C();
        byte[] buffer = new byte[1 << 16];
        in.seek(POOL_ROOT_POINTER);
        in.readFully(buffer, 0, Long.BYTES);
        crc.update(buffer, 0, Long.BYTES);
        in.seek(POOL_LANES);
        for (long left = metadataEnd - POOL_LANES; left > 0; left -= buffer.length) {
            int length = (int) Math.min(left, buffer.length);
            in.readFully(buffer, 0, length);
            crc.update(buffer, 0, length);
        }
        return (int) crc.getValue();
    }

    private static int crc(byte[] label) {
        CRC32C crc = new CRC32C();
        crc.update(label, 0, CRC);
        return (int) crc.getValue();
    }
}
