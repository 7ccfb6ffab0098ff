package io.cassandrapmem.config;

import com.google.common.base.CharMatcher;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Reads keys, values and paths as people type and paste them. */
public final class UserInput {
    private static final CharMatcher PADDING = CharMatcher.whitespace().or(CharMatcher.is('\uFEFF'));
    /** Those that a shell or YAML has let through, and those that a word processor has curled. */
    private static final Pattern QUOTED = Pattern.compile("\"(.*)\"|'(.*)'|\u201C(.*)\u201D|\u2018(.*)\u2019");

    private UserInput() {}

    /** Without the white space, carriage return or quotes around it. */
    public static String value(@Nullable Object typed) {
        String text = PADDING.trimFrom(typed == null ? "" : typed.toString());
        return QUOTED.matcher(text).matches() ? PADDING.trimFrom(text.substring(1, text.length() - 1)) : text;
    }

    /** In lower case, with underscores between its words. */
    public static String key(Object typed) {
        return value(typed).replaceAll("(?<=[a-z])(?=[A-Z])|[- ]", "_").toLowerCase(Locale.ROOT);
    }

    /**
     * With {@code ~} expanded. It may be relative.
     *
     * @throws InvalidPathException also for another user's {@code ~name}
     */
    public static Path path(String typed, String home) {
        String text = value(typed);
        if (text.equals("~") || text.startsWith("~/")) {
            return Path.of(home + text.substring(1)).normalize();
        }
        if (text.startsWith("~")) {
            throw new InvalidPathException(text, "Only ~/ is expanded");
        }
        return Path.of(text).normalize();
    }

    /** A question that names the nearest known word and starts with a space, or nothing if none is near. */
    public static String suggestion(String typed, Collection<String> known) {
        String word = value(typed).toLowerCase(Locale.ROOT);
        return known.stream()
                .filter(candidate -> distance(word, candidate) <= Math.max(2, candidate.length() / 3))
                .min(Comparator.comparingInt((String candidate) -> distance(word, candidate))
                        .thenComparing(Comparator.naturalOrder()))
                .map(nearest -> " Did you mean " + nearest + "?")
                .orElse("");
    }

    /** A word that was cut short, or drawn out, is as near as one with two slips. */
    @SuppressWarnings("deprecation") // Its successor is in a library that Cassandra does not ship.
    private static int distance(String typed, String known) {
        int slips = StringUtils.getLevenshteinDistance(typed, known);
        return typed.length() >= 3 && (known.startsWith(typed) || typed.contains(known)) ? Math.min(slips, 2) : slips;
    }
}
