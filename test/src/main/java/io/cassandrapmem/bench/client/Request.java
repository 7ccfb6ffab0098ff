package io.cassandrapmem.bench.client;

import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** Writes the body of one EXECUTE, of one BATCH of prepared statements, or of one OPTIONS. Not thread-safe. */
public final class Request {
    private static final byte OPTIONS = 0x05;
    private static final byte EXECUTE = 0x0A;
    private static final byte BATCH = 0x0D;
    private static final int VALUES_AND_NO_METADATA = 0x03;
    private static final int HAS_PAGE_SIZE = 0x04;
    private static final int HAS_TIMESTAMP = 0x20;
    /** The default page size of Cassandra's drivers. */
    private static final int PAGE_ROWS = 5000;

    private static final AtomicLong LAST_TIMESTAMP = new AtomicLong();

    private final ByteBuffer out;
    private Level level = Level.ONE;
    private byte opcode;

    /** A consistency level. */
    public enum Level {
        ONE(1),
        QUORUM(4);

        private final short code;

        Level(int code) {
            this.code = (short) code;
        }
    }

    Request(ByteBuffer out) {
        this.out = out;
    }

    /** Begins an EXECUTE. The caller must then write exactly {@code values} values. */
    public Request execute(byte[] statement, Level consistency, int values) {
        opcode = EXECUTE;
        out.putShort((short) statement.length).put(statement);
        out.putShort(consistency.code).put((byte) (VALUES_AND_NO_METADATA | HAS_PAGE_SIZE | HAS_TIMESTAMP));
        out.putShort((short) values);
        return this;
    }

    /** Begins an unlogged batch. The caller must then call {@link #add} exactly {@code statements} times. */
    public void batch(Level consistency, int statements) {
        opcode = BATCH;
        level = consistency;
        out.put((byte) 1).putShort((short) statements);
    }

    /** Makes the request an OPTIONS, for which a node does nothing but answer. */
    public void options() {
        opcode = OPTIONS;
    }

    public Request add(byte[] statement, int values) {
        out.put((byte) 1).putShort((short) statement.length).put(statement).putShort((short) values);
        return this;
    }

    public Request value(byte[] bytes) {
        out.putInt(bytes.length).put(bytes);
        return this;
    }

    /** Writes the lowest {@code lengthBytes} bytes of {@code bits} as one value, big-endian. */
    public Request value(long bits, int lengthBytes) {
        // The bytes that this writes beyond the value are overwritten by whatever follows.
        out.putInt(lengthBytes).putLong(out.position(), bits << (Long.SIZE - lengthBytes * Byte.SIZE));
        out.position(out.position() + lengthBytes);
        return this;
    }

    public Request uuid(long high, long low) {
        out.putInt(2 * Long.BYTES).putLong(high).putLong(low);
        return this;
    }

    /** Writes the end of the request, and returns the request's opcode. */
    byte finish() {
        if (opcode == BATCH) {
            out.putShort(level.code).put((byte) HAS_TIMESTAMP).putLong(nextTimestamp());
        } else if (opcode == EXECUTE) {
            out.putInt(PAGE_ROWS).putLong(nextTimestamp());
        }
        return opcode;
    }

    /**
     * Returns a rising timestamp, as Cassandra's drivers send one. Two coordinators can give two updates of a row the
     * same timestamp, and Cassandra then keeps some values of each.
     */
    private static long nextTimestamp() {
        long nowMicros = TimeUnit.MILLISECONDS.toMicros(System.currentTimeMillis());
        return LAST_TIMESTAMP.updateAndGet(last -> Math.max(last + 1, nowMicros));
    }
}
