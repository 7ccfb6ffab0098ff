package io.cassandrapmem.config;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Reads a length of time as people type it, such as {@code 5m}, {@code 5 min} or {@code 1.5 Hours}. */
final class Durations {
    private static final Pattern DURATION = Pattern.compile(
            "(\\d{1,9}(?:\\.\\d{1,9})?)\\h*(?:(ms|millis(?:econds?)?)|(s|secs?|seconds?)|(m|mins?|minutes?)"
                    + "|(h|hrs?|hours?)|(d|days?))",
            Pattern.CASE_INSENSITIVE);

    /** The units, in the order of the pattern's groups after the first. */
    private static final List<TimeUnit> UNITS =
            List.of(TimeUnit.MILLISECONDS, TimeUnit.SECONDS, TimeUnit.MINUTES, TimeUnit.HOURS, TimeUnit.DAYS);

    private Durations() {}

    /** Returns empty if the text is not a number with a unit. */
    static Optional<Duration> parse(String text) {
        Matcher duration = DURATION.matcher(text);
        if (!duration.matches()) {
            return Optional.empty();
        }
        return IntStream.range(0, UNITS.size())
                .filter(unit -> duration.group(unit + 2) != null)
                .mapToObj(unit -> Double.parseDouble(duration.group(1))
                        * (double) UNITS.get(unit).toMillis(1))
                .map(millis -> Duration.ofMillis(Math.round(millis)))
                .findAny();
    }
}
