package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;

/**
 * The first 4096 bytes of a segment file, which are PMDK's {@code struct pool_hdr}. Only the fields that
 * {@link ShutdownCheck} needs are read or changed:
 *
 * <pre>
 *   16  feature flags: 2 says that the checksum covers only the first 2048 bytes, 4 turns the shutdown check on
 * 4024  the shutdown state, 64 bytes: the NVDIMMs' count of unsafe shutdowns (8), a hash of their ids (8),
 *       the dirty flag (1)
 * 4088  Fletcher checksum
 * </pre>
 *
 * <p>The feature flags and the checksum are in different sectors, so a power loss can persist a change to one without
 * the other. A header is therefore accepted if its checksum matches either setting of the shutdown check. libpmempool
 * would refuse such a header permanently.
 *
 * <p>An instance is an immutable copy of the header as it was when the instance was created.
 */
final class PoolHeader {
    static final int BYTES = 4096;
    static final int FEATURES = 16;
    static final int SHUTDOWN_CHECK = 4;
    static final int SHUTDOWN_STATE = 4024;
    static final int SHUTDOWN_STATE_BYTES = 64;
    static final int DEVICE_HASH = SHUTDOWN_STATE + 8;
    static final int DIRTY = SHUTDOWN_STATE + 16;

    private static final int SHORT_CHECKSUM = 2;
    private static final int CHECKSUM = 4088;

    private final Path file;
    private final ByteBuffer bytes = ByteBuffer.allocate(BYTES).order(ByteOrder.LITTLE_ENDIAN);

    PoolHeader(Path file) {
        this.file = file;
        try (RandomAccessFile in = new RandomAccessFile(file.toFile(), "r")) {
            in.readFully(bytes.array());
        } catch (IOException e) {
            throw HeapPath.unreadable(file, e);
        }
    }

    /** @throws HeapDamagedException if the header fails its checksum */
    static void verify(Path file) {
        PoolHeader header = new PoolHeader(file);
        long checksum = header.bytes.getLong(CHECKSUM);
        if (checksum != header.withCheck(true).getLong(CHECKSUM)
                && checksum != header.withCheck(false).getLong(CHECKSUM)) {
            throw new HeapDamagedException(file.toString(), "PMDK's header fails its checksum");
        }
    }

    /**
     * Returns whether PMDK has recorded the unsafe shutdown count of real NVDIMMs, and has not closed the pool since.
     */
    boolean wasLeftOpenOnNvdimms() {
        return (bytes.getInt(FEATURES) & SHUTDOWN_CHECK) != 0
                && bytes.get(DIRTY) != 0
                && bytes.getLong(DEVICE_HASH) != 0;
    }

    /**
     * Durably turns the shutdown check on or off, and erases the shutdown state. The header must have passed
     * {@link #verify}, and PMDK must not have the pool open.
     */
    void reset(boolean check) {
        byte[] next = new byte[BYTES];
        withCheck(check).get(next);
        if (!Arrays.equals(next, bytes.array())) {
            try (RandomAccessFile out = new RandomAccessFile(file.toFile(), "rw")) {
                out.write(next);
                out.getFD().sync();
            } catch (IOException e) {
                throw new HeapException("Cannot write PMDK's header of " + file + ": " + e.getMessage(), e);
            }
        }
    }

    /** Returns a copy of the header with the shutdown check on or off, no shutdown state, and a new checksum. */
    private ByteBuffer withCheck(boolean check) {
        ByteBuffer header = ByteBuffer.wrap(bytes.array().clone()).order(ByteOrder.LITTLE_ENDIAN);
        int features = header.getInt(FEATURES);
        header.putInt(FEATURES, check ? features | SHUTDOWN_CHECK : features & ~SHUTDOWN_CHECK);
        Arrays.fill(header.array(), SHUTDOWN_STATE, BYTES, (byte) 0);
        int covered = (features & SHORT_CHECKSUM) != 0 ? BYTES / 2 : CHECKSUM;
        int low = 0;
        int high = 0;
        for (int offset = 0; offset < BYTES; offset += Integer.BYTES) {
            low += offset < covered ? header.getInt(offset) : 0;
            high += low;
        }
        return header.putInt(CHECKSUM, low).putInt(CHECKSUM + Integer.BYTES, high);
    }
}
