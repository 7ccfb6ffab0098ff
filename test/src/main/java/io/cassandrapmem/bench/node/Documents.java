package io.cassandrapmem.bench.node;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The values of the case {@code density}: generated from a fixed seed, or read from a file. */
final class Documents {
    private static final long YEAR_START_SECOND = 1_767_225_600;
    private static final int SECONDS_PER_YEAR = 365 * 86_400;
    private static final int RANDOM_BYTES = 1000;

    private static final List<String> NAMES =
            words("Ada Bruno Chen Dara Elif Farid Greta Hugo Ines Jonas Kaia Liam Mina Noor Omar Priya");
    private static final List<String> PLACES =
            words("Ashford Brookvale Cedarton Dunmore Eastwick Fairhaven Glenrock Highfield Ironbridge Juniper");
    private static final List<String> QUALITIES =
            words("compact wireless organic steel bamboo foldable classic heavy-duty waterproof vintage");
    private static final List<String> GOODS =
            words("kettle backpack keyboard lamp notebook blanket speaker bottle charger chair tent umbrella");
    private static final List<String> STATES = words("placed paid packed shipped delivered returned");

    private Documents() {}

    /** Returns orders of a shop as JSON, of about 1 kB each. */
    static List<byte[]> orders(int count) {
        return generate(count, random -> order(random).getBytes(UTF_8));
    }

    /** Returns lines of a web server's log, of about 200 bytes each. */
    static List<byte[]> logLines(int count) {
        return generate(count, random -> logLine(random).getBytes(UTF_8));
    }

    static List<byte[]> randomBytes(int count) {
        return generate(count, random -> {
            byte[] value = new byte[RANDOM_BYTES];
            random.nextBytes(value);
            return value;
        });
    }

    /** Returns each line of a text file in UTF-8 that is not blank. */
    static List<byte[]> linesOf(Path file) throws IOException {
        List<byte[]> lines = new String(Files.readAllBytes(file), UTF_8)
                .replaceFirst("^\uFEFF", "")
                .lines()
                .filter(line -> !line.isBlank())
                .map(line -> line.getBytes(UTF_8))
                .toList();
        if (lines.isEmpty()) {
            throw new IllegalStateException(file + " has no line to store.");
        }
        return lines;
    }

    private static List<byte[]> generate(int count, Function<SplittableRandom, byte[]> value) {
        SplittableRandom random = new SplittableRandom(1);
        return Stream.generate(() -> value.apply(random)).limit(count).toList();
    }

    private static String order(SplittableRandom random) {
        String name = pick(NAMES, random);
        String items =
                Stream.generate(() -> item(random)).limit(random.nextInt(2, 6)).collect(Collectors.joining(","));
        return format(
                "{\"order_id\":\"%s\",\"status\":\"%s\",\"created_at\":\"%s\",\"currency\":\"EUR\","
                        + "\"customer\":{\"id\":%d,\"name\":\"%s %s\",\"email\":\"%s%d@example.com\","
                        + "\"newsletter\":%b},"
                        + "\"shipping\":{\"method\":\"%s\",\"address\":{\"street\":\"%d %s Road\",\"city\":\"%s\","
                        + "\"postal_code\":\"%05d\",\"country\":\"DE\"}},"
                        + "\"payment\":{\"method\":\"card\",\"last_digits\":\"%04d\",\"authorised\":true},"
                        + "\"items\":[%s],\"total\":%.2f}",
                new UUID(random.nextLong(), random.nextLong()),
                pick(STATES, random),
                time(random),
                random.nextInt(1_000_000),
                name,
                pick(PLACES, random),
                name.toLowerCase(Locale.ROOT),
                random.nextInt(1000),
                random.nextBoolean(),
                random.nextInt(4) == 0 ? "express" : "standard",
                random.nextInt(1, 200),
                pick(PLACES, random),
                pick(PLACES, random),
                random.nextInt(100_000),
                random.nextInt(10_000),
                items,
                random.nextDouble(500));
    }

    private static String item(SplittableRandom random) {
        return format(
                "{\"sku\":\"SKU-%05d\",\"title\":\"%s %s\",\"quantity\":%d,\"unit_price\":%d.99,\"tax_rate\":0.19,"
                        + "\"warehouse\":\"%s\",\"gift_wrap\":%b}",
                random.nextInt(20_000),
                pick(QUALITIES, random),
                pick(GOODS, random),
                random.nextInt(1, 4),
                random.nextInt(100),
                pick(PLACES, random),
                random.nextInt(10) == 0);
    }

    private static String logLine(SplittableRandom random) {
        return format(
                "10.%d.%d.%d - - [%s] \"GET /shop/%s/%s?page=%d HTTP/1.1\" %d %d \"https://example.com/%s\""
                        + " \"Mozilla/5.0 (X11; Linux x86_64; rv:%d.0) Gecko/20100101\"",
                random.nextInt(4),
                random.nextInt(256),
                random.nextInt(256),
                time(random),
                pick(QUALITIES, random),
                pick(GOODS, random),
                random.nextInt(20),
                random.nextInt(20) == 0 ? 404 : 200,
                random.nextInt(50_000),
                pick(GOODS, random),
                random.nextInt(120, 130));
    }

    private static Instant time(SplittableRandom random) {
        return Instant.ofEpochSecond(YEAR_START_SECOND + random.nextInt(SECONDS_PER_YEAR));
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation's library is not on the benchmark's class path.
    private static String format(String form, Object... values) {
        return String.format(Locale.ROOT, form, values);
    }

    private static String pick(List<String> words, SplittableRandom random) {
        return words.get(random.nextInt(words.size()));
    }

    private static List<String> words(String text) {
        return List.of(text.split(" "));
    }
}
