package io.cassandrapmem.config;

import java.math.BigDecimal;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.cassandra.io.util.FileUtils;

/** Converts sizes in bytes to and from text. Every unit is a power of 1024, as in Cassandra, so 1 GB is 1 GiB. */
public final class Sizes {
    private static final Pattern SIZE =
            Pattern.compile("(\\d{1,19}(?:\\.\\d{1,19})?)\\h*(?:([kmgt])(?:i?b?)|b)?", Pattern.CASE_INSENSITIVE);
    private static final String UNITS = "KMGT";
    private static final int BITS_PER_UNIT = 10;

    private Sizes() {}

    /**
     * Returns the size in bytes, or empty if the text is not a size. A size too large for a {@code long} gives
     * {@link Long#MAX_VALUE}.
     */
    public static OptionalLong parse(String text) {
        Matcher size = SIZE.matcher(text);
        if (!size.matches()) {
            return OptionalLong.empty();
        }
        int unit = size.group(2) == null ? 0 : 1 + UNITS.indexOf(size.group(2).toUpperCase(Locale.ROOT));
        BigDecimal bytes = new BigDecimal(size.group(1)).multiply(BigDecimal.valueOf(1L << (unit * BITS_PER_UNIT)));
        return OptionalLong.of(bytes.min(BigDecimal.valueOf(Long.MAX_VALUE)).longValue());
    }

    /** Formats a size for a configuration file, in the largest unit that needs no fraction and so no rounding. */
    public static String formatExactly(long bytes) {
        int unit = Math.min(Long.numberOfTrailingZeros(bytes) / BITS_PER_UNIT, UNITS.length());
        return (bytes >> (unit * BITS_PER_UNIT)) + (unit == 0 ? "B" : UNITS.charAt(unit - 1) + "iB");
    }

    /** Returns a size for a message, rounded as nodetool prints sizes. */
    public static String format(long bytes) {
        return FileUtils.stringifyFileSize((double) bytes);
    }
}
