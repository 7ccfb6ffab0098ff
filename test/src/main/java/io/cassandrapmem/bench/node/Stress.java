package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The real cassandra-stress with the insanity profile, on a keyspace of its own. Every node of the contender is a
 * replica, and requests are at QUORUM.
 */
final class Stress {
    private static final int THREADS = 32;
    /** Each spell starts a JVM and its connections, so spells are longer than the light client's. */
    private static final int SPELL_FACTOR = 3;

    private final Scripts scripts;
    private final int partitions;
    private final Server contact;
    private final Path profile;

    /** Creates and fills the table. */
    private Stress(Scripts scripts, int partitions, Contender contender) throws IOException {
        this.scripts = scripts;
        this.partitions = partitions;
        this.contact = contender.servers().get(0);
        String keyspace = "stress_" + contender.memtable();
        String text = Files.readString(scripts.root().resolve("stress-profiles/insanity.yaml"))
                .replace("stresscql", keyspace)
                .replace("memtable = 'pmem'", contender.tableOptions())
                .replace(
                        "'replication_factor': 1",
                        "'replication_factor': " + contender.servers().size());
        this.profile = Files.writeString(contact.directory.resolve(keyspace + ".yaml"), text);
        run("insert=1", "n=" + partitions, "seq=1.." + partitions);
        contender.compact(keyspace);
    }

    /**
     * Compares the contenders on each {@link Mix}. The light client must have warmed the nodes up, because
     * cassandra-stress leaves their compilers too little CPU time to finish. A quick run does this only on request.
     */
    static void compare(Scripts scripts, Pace pace, Meter meter, List<Contender> contenders) throws IOException {
        Map<Contender, Stress> tables = new HashMap<>();
        for (Mix mix : Mix.values()) {
            String workload = mix.label + " by cassandra-stress";
            if (pace.isQuick() && !meter.isNamed(workload)) {
                continue;
            }
            meter.compare(workload, Result.STRESS, THREADS, contenders, contender -> {
                if (!tables.containsKey(contender)) {
                    tables.put(contender, new Stress(scripts, pace.smallPartitions(), contender));
                }
                Stress table = Objects.requireNonNull(tables.get(contender));
                return spell -> table.run(mix, spell.multipliedBy(SPELL_FACTOR));
            });
        }
    }

    private Driver.Timing run(Mix mix, Duration duration) {
        String output = run(
                mix.stressOperations, "duration=" + duration.toSeconds() + "s", "dist=uniform(1.." + partitions + ")");
        return new Driver.Timing(
                operationsIn(output),
                figure(output, "Op rate"),
                figure(output, "Latency median"),
                figure(output, "Latency 99th percentile"),
                figure(output, "Latency 99.9th percentile"));
    }

    private String run(String operations, String length, String population) {
        String output = scripts.run(
                "stress",
                List.of(
                        "user",
                        "profile=" + profile,
                        "ops(" + operations + ")",
                        length,
                        "no-warmup",
                        "cl=QUORUM",
                        "-pop",
                        population,
                        "-rate",
                        "threads=" + THREADS,
                        "-node",
                        contact.address));
        if (figure(output, "Total errors") != 0) {
            throw new IllegalStateException("cassandra-stress met errors:\n" + output);
        }
        return output;
    }

    /** Returns the total number of operations, from the last progress line of cassandra-stress. */
    private static long operationsIn(String output) {
        return Pattern.compile("(?m)^total, +(\\d+),")
                .matcher(output)
                .results()
                .mapToLong(line -> Long.parseLong(line.group(1)))
                .max()
                .orElseThrow();
    }

    private static double figure(String output, String label) {
        Matcher line = Pattern.compile("(?m)^" + label + " +: +([\\d,.]+)").matcher(output);
        if (!line.find()) {
            throw new IllegalStateException("cassandra-stress printed no '" + label + "':\n" + output);
        }
        return Double.parseDouble(line.group(1).replace(",", ""));
    }
}
