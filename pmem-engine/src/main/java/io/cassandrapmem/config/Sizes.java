package io.cassandrapmem.config;

import java.math.BigDecimal;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Sizes in bytes, to and from text. Every unit is binary, as in Cassandra. */
public final class Sizes {
    private static final Pattern SIZE =
            Pattern.compile("(\\d{1,19}(?:\\.\\d{1,19})?)\\h*(?:([kmgt])(?:i?b?)|b)?", Pattern.CASE_INSENSITIVE);
    private static final String UNITS = "KMGT";
    private static final int BITS_PER_UNIT = 10;

    private Sizes() {}

    /** Empty if the text is no size. One too large for a long gives the largest long. */
    static OptionalLong parse(String text) {
        Matcher size = SIZE.matcher(text);
        if (!size.matches()) {
            return OptionalLong.empty();
        }
        int unit = size.group(2) == null ? 0 : 1 + UNITS.indexOf(size.group(2).toUpperCase(Locale.ROOT));
        BigDecimal bytes = new BigDecimal(size.group(1)).multiply(BigDecimal.valueOf(1L << (unit * BITS_PER_UNIT)));
        return OptionalLong.of(bytes.min(BigDecimal.valueOf(Long.MAX_VALUE)).longValue());
    }

    /** As a setting: in the largest unit that leaves no fraction. */
    public static String formatExactly(long bytes) {
        int unit = Math.min(Long.numberOfTrailingZeros(bytes) / BITS_PER_UNIT, UNITS.length());
        return (bytes >> (unit * BITS_PER_UNIT)) + (unit == 0 ? "B" : UNITS.charAt(unit - 1) + "iB");
    }
}
