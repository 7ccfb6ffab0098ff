package io.cassandrapmem.system.differential;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.List;

/** Encodes values for the native protocol. No method moves a buffer's position, so buffers can be shared. */
final class Bytes {
    static final ByteBuffer EMPTY = ByteBuffer.allocate(0);
    private static final int SHOWN_BYTES = 40;

    private Bytes() {}

    /** The low bytes of a number, most significant first. */
    static ByteBuffer number(long value, int widthBytes) {
        return ByteBuffer.allocate(Long.BYTES).putLong(0, value).slice(Long.BYTES - widthBytes, widthBytes);
    }

    static ByteBuffer concat(List<ByteBuffer> parts) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        parts.forEach(part -> out.write(part.array(), part.arrayOffset() + part.position(), part.remaining()));
        return ByteBuffer.wrap(out.toByteArray());
    }

    /** Encodes a tuple: each part is preceded by its length, which is -1 for null. */
    static ByteBuffer fields(List<ByteBuffer> parts) {
        return concat(parts.stream()
                .map(part -> part == null ? number(-1, 4) : concat(List.of(number(part.remaining(), 4), part)))
                .toList());
    }

    static ByteBuffer collection(int size, List<ByteBuffer> parts) {
        return concat(List.of(number(size, 4), fields(parts)));
    }

    static String show(List<ByteBuffer> values) {
        return values.stream().map(Bytes::show).toList().toString();
    }

    private static String show(ByteBuffer value) {
        if (value == null) {
            return "null";
        }
        byte[] head = new byte[Math.min(value.remaining(), SHOWN_BYTES)];
        value.duplicate().get(head);
        String hex = "0x" + HexFormat.of().formatHex(head);
        return head.length == value.remaining()
                ? hex
                : "%s..(%d bytes, hash %08x)".formatted(hex, value.remaining(), value.hashCode());
    }
}
