package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.CRC32C;

/**
 * The last bytes of a segment file, which PMDK never uses. They are read with plain I/O, so that a file that is cut
 * short, foreign or damaged is refused before PMDK maps it: PMDK trusts its metadata, and would kill the process.
 *
 * <pre>
 *  0  magic            8  format version    12  the seal
 * 16  size of the file                      24  offset of the extent list
 * 32  end of PMDK's metadata                40  CRC of the bytes above
 * </pre>
 *
 * The seal is a CRC of PMDK's root pointer, lanes and chunk headers. They never change, because a segment's extents are
 * all allocated when it is made.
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
    private final int seal;
    final long sizeBytes;
    final long listOffset;
    private final long metadataEnd;

    private SegmentLabel(Path file, int seal, long sizeBytes, long listOffset, long metadataEnd) {
        this.file = file;
        this.seal = seal;
        this.sizeBytes = sizeBytes;
        this.listOffset = listOffset;
        this.metadataEnd = metadataEnd;
    }

    static void write(Path file, long listOffset, long metadataEnd) {
        try (RandomAccessFile out = new RandomAccessFile(file.toFile(), "rw")) {
            long end = Math.min(metadataEnd, MAX_METADATA_BYTES);
            ByteBuffer label = ByteBuffer.allocate(BYTES).order(ByteOrder.LITTLE_ENDIAN);
            label.putLong(MAGIC).putInt(FORMAT_VERSION).putInt(seal(out, end));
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
            throw new HeapException(file + " has format version " + version + ", and this release reads versions "
                    + OLDEST_VERSION + " to " + FORMAT_VERSION + ". Run the release that wrote it, or a newer one.");
        }
        SegmentLabel result = new SegmentLabel(file, label.getInt(), label.getLong(), label.getLong(), label.getLong());
        if (result.sizeBytes != length) {
            throw new HeapDamagedException(file.toString(), "it has " + length + " bytes, not " + result.sizeBytes);
        }
        return result;
    }

    /** Durably gives a label that {@link #read} accepts the present version, which earlier releases refuse. */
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

    /** On persistent memory, a power loss during an {@link #upgrade} can change the version or the CRC without the other. */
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

    void verifySeal() {
        try (RandomAccessFile in = new RandomAccessFile(file.toFile(), "r")) {
            if (seal(in, metadataEnd) != seal) {
                throw new HeapDamagedException(file.toString(), "PMDK's metadata fails its checksum");
            }
        } catch (IOException e) {
            throw HeapPath.unreadable(file, e);
        }
    }

    private static int seal(RandomAccessFile in, long metadataEnd) throws IOException {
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
