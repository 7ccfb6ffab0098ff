package io.cassandrapmem.storage.format;

import static org.apache.cassandra.utils.bytecomparable.ByteSource.ESCAPE;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.ESCAPED_0_CONT;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.ESCAPED_0_DONE;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.TERMINATOR;

import java.nio.ByteBuffer;

/**
 * The OSS50 form of a byte string, which keeps its order when a separator follows it.
 *
 * <p>A stretch of n zeros becomes {@code 00}, n - 1 times {@code FE}, and {@code FF}. The string ends in
 * {@code 00}; if it ends in zeros, their {@code FF} becomes {@code FE} instead.
 */
final class Escaping {
    private Escaping() {}

    static void write(ByteBuffer value, Output out) {
        boolean inZeros = false;
        for (int i = value.position(); i < value.limit(); i++) {
            byte next = value.get(i);
            if (next == 0) {
                out.writeByte(inZeros ? ESCAPED_0_CONT : ESCAPE);
            } else {
                if (inZeros) {
                    out.writeByte(ESCAPED_0_DONE);
                }
                out.writeByte(next);
            }
            inZeros = next == 0;
        }
        out.writeByte(inZeros ? ESCAPED_0_CONT : ESCAPE);
    }

    /** Reads a string and the terminator that follows it. */
    static ByteBuffer readTerminated(Input in) {
        Output value = new Output(in.remaining());
        while (true) {
            int next = in.readByte();
            if (next != ESCAPE) {
                value.writeByte(next);
                continue;
            }
            for (next = in.readByte(); next == ESCAPED_0_CONT; next = in.readByte()) {
                value.writeByte(0);
            }
            if (next == TERMINATOR) {
                return ByteBuffer.wrap(value.toByteArray());
            }
            if (next != ESCAPED_0_DONE) {
                throw in.malformed("a key has a broken escape");
            }
            value.writeByte(0);
        }
    }
}
