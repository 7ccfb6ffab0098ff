package io.cassandrapmem.art.tree;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

/**
 * Converts between bytes and the Latin-1 strings that models hold. Such strings sort as unsigned bytes do, and are
 * compared by content.
 */
final class Bytes {
    private Bytes() {}

    static byte[] of(String text) {
        return text == null ? null : text.getBytes(ISO_8859_1);
    }

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, ISO_8859_1);
    }
}
