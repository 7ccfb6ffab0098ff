package io.cassandrapmem.storage.format;

import static org.apache.cassandra.utils.bytecomparable.ByteSource.ESCAPE;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.ESCAPED_0_CONT;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.ESCAPED_0_DONE;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.TERMINATOR;

import java.nio.ByteBuffer;

/**
 * Escapes a byte string as Cassandra's byte-comparable form (OSS50) does, so that strings still sort correctly when a
 * separator and further components follow them.
 *
 * <p>A sequence of n zero bytes becomes {@code 00}, then n - 1 times {@code FE}, then {@code FF}. A final {@code 00}
 * marks the end of the string. If the string ends in zero bytes, there is no final {@code 00}, and the {@code FF} of
 * that last sequence becomes {@code FE}.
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

    /** Reads an escaped string and the terminator that follows it, and returns the original bytes. */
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
