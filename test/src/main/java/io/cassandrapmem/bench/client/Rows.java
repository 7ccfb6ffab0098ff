package io.cassandrapmem.bench.client;

import java.nio.ByteBuffer;

/** Reads a result of rows that came without metadata, value by value. Not thread-safe. */
public final class Rows {
    private static final int KIND_ROWS = 2;
    private static final int NO_METADATA = 0x04;

    private final ByteBuffer result;
    private final int count;

    public Rows(ByteBuffer result) {
        this.result = result;
        expect(result.getInt() == KIND_ROWS && (result.getInt() & NO_METADATA) != 0, "the kind of result");
        result.getInt();
        count = result.getInt();
    }

    public static void expectVoid(ByteBuffer result) {
        expect(result.getInt() == 1, "the kind of result");
    }

    public static void expect(boolean isRight, String what) {
        if (!isRight) {
            throw new IllegalStateException("The node's answer is wrong in " + what + ".");
        }
    }

    public int count() {
        return count;
    }

    /** Reads the next value, and returns whether it has exactly these bytes. */
    public boolean nextEquals(byte[] expected) {
        int length = result.getInt();
        expect(length >= 0, "a missing value");
        result.position(result.position() + length);
        return result.slice(result.position() - length, length).equals(ByteBuffer.wrap(expected));
    }

    /** Reads the next value, and returns its last eight bytes (all bytes of a shorter value) as a big-endian number. */
    public long next() {
        int length = result.getInt();
        expect(length > 0, "a missing value");
        int end = result.position() + length;
        result.position(end);
        // The result's header and the value's length precede the value, so eight bytes can always be read.
        long bits = result.getLong(end - Long.BYTES);
        return length >= Long.BYTES ? bits : bits & ((1L << (length * Byte.SIZE)) - 1);
    }
}
