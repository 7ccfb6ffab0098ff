package io.cassandrapmem.art.tree;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

/** Models hold bytes as Latin-1 strings, which compare as unsigned bytes do and are equal by content. */
final class Bytes {
    private Bytes() {}

    static byte[] of(String text) {
        return text == null ? null : text.getBytes(ISO_8859_1);
    }

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, ISO_8859_1);
    }
}
