package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The real cassandra-stress with the insanity profile, on a table of its own. */
final class Stress {
    private static final int THREADS = 32;
    private static final Map<String, String> OPERATIONS =
            Map.of(Suite.READ, "simple1=1", Suite.MIXED, "simple1=4,update=1", Suite.UPDATE, "update=1");

    private final Scripts scripts;
    private final Pace pace;
    private final Server server;
    private final Path profile;

    /** Creates and fills the table. */
    Stress(Scripts scripts, Pace pace, Server server, String memtable) throws IOException {
        this.scripts = scripts;
        this.pace = pace;
        this.server = server;
        String text = Files.readString(scripts.root().resolve("stress-profiles/insanity.yaml"));
        this.profile = Files.writeString(
                server.directory.resolve("insanity.yaml"), text.replace("'pmem'", "'" + memtable + "'"));
        run("insert=1", "n=" + pace.stressPartitions(), "seq=1.." + pace.stressPartitions());
        server.compact("stresscql");
    }

    /** Warms the server up again, because cassandra-stress uses another protocol version than the light client. */
    void warmUp() {
        runFor(Suite.MIXED, pace.warmUp().dividedBy(4));
    }

    /** Measures one workload. The server's CPU time includes the work that the start of cassandra-stress causes. */
    Result measure(String contender, String workload) throws IOException {
        Duration before = server.cpuTime();
        String output = runFor(workload, pace.spell().multipliedBy(2));
        double perSecond = figure(output, "Op rate");
        return new Result(
                contender,
                workload,
                Result.STRESS,
                THREADS,
                perSecond,
                figure(output, "Latency median"),
                figure(output, "Latency 99th percentile"),
                figure(output, "Latency 99.9th percentile"),
                server.cpuTime().minus(before).toNanos() / 1e3 / operationsIn(output));
    }

    private String runFor(String workload, Duration duration) {
        return run(
                Objects.requireNonNull(OPERATIONS.get(workload)),
                "duration=" + duration.toSeconds() + "s",
                "dist=uniform(1.." + pace.stressPartitions() + ")");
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
                        "-pop",
                        population,
                        "-rate",
                        "threads=" + THREADS,
                        "-node",
                        server.address));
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
