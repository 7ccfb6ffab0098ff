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
    /**
     * Matches text within quotes: straight quotes that a shell or the YAML parser did not remove, or the curly quotes
     * of a word processor.
     */
    private static final Pattern QUOTED = Pattern.compile("\"(.*)\"|'(.*)'|\u201C(.*)\u201D|\u2018(.*)\u2019");

    private UserInput() {}

    /** Returns the text without surrounding white space, byte order marks or quotes. Null gives the empty string. */
    public static String value(@Nullable Object typed) {
        String text = PADDING.trimFrom(typed == null ? "" : typed.toString());
        return QUOTED.matcher(text).matches() ? PADDING.trimFrom(text.substring(1, text.length() - 1)) : text;
    }

    /**
     * Returns the key in lower case with underscores between its words: {@code saveOnDrain} gives
     * {@code save_on_drain}.
     */
    public static String key(Object typed) {
        return value(typed).replaceAll("(?<=[a-z])(?=[A-Z])|[- ]", "_").toLowerCase(Locale.ROOT);
    }

    /**
     * Returns the normalised path, with a leading {@code ~} replaced by {@code home}. The result may be relative.
     *
     * @throws InvalidPathException if the text is not a path, or starts with another user's home, as in {@code ~name}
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

    /**
     * Returns " Did you mean X?", with the leading space, where X is the known word closest to the typed word. Returns
     * the empty string if no known word is close.
     */
    public static String suggestion(String typed, Collection<String> known) {
        String word = value(typed).toLowerCase(Locale.ROOT);
        return known.stream()
                .filter(candidate -> distance(word, candidate) <= Math.max(2, candidate.length() / 3))
                .min(Comparator.comparingInt((String candidate) -> distance(word, candidate))
                        .thenComparing(Comparator.naturalOrder()))
                .map(nearest -> " Did you mean " + nearest + "?")
                .orElse("");
    }

    /**
     * Returns the edit distance between two words. If the typed word has at least three characters, and is a prefix of
     * the known word or contains the known word, the distance is at most 2.
     */
    @SuppressWarnings("deprecation") // Cassandra does not ship the library that has the method's replacement.
    private static int distance(String typed, String known) {
        int edits = StringUtils.getLevenshteinDistance(typed, known);
        return typed.length() >= 3 && (known.startsWith(typed) || typed.contains(known)) ? Math.min(edits, 2) : edits;
    }
}
