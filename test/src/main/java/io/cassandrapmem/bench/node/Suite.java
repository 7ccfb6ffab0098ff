package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Request;
import io.cassandrapmem.bench.client.Workload;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** The contenders (node configurations) and the workloads measured on each. One contender runs at a time. */
final class Suite {
    static final String READ = "read";
    static final String MIXED = "80/20";
    static final String UPDATE = "update";
    static final List<String> WORKLOADS = List.of(READ, MIXED, UPDATE);

    static final String STOCK = "stock, cached";
    private static final String ENGINE = "engine";
    private static final String KEYSPACE = "bench";
    private static final String TABLE = KEYSPACE + ".insanity";
    private static final String FIRST_READ = "SELECT * FROM " + TABLE + " WHERE name = '0000' AND choice = false";
    private static final String TRIE = "memtable = 'trie'";
    private static final String PMEM = "memtable = 'pmem'";
    private static final int RESTARTS = 3;
    private static final int QUORUM_PARTITIONS = 50_000;

    private final Scripts scripts;
    private final Pace pace;
    private final Report report;
    private final Path disk;
    private final Path fast;

    /** @param fast a directory on the engine's medium */
    Suite(Scripts scripts, Pace pace, Report report, Path disk, Path fast) {
        this.scripts = scripts;
        this.pace = pace;
        this.report = report;
        this.disk = disk;
        this.fast = fast;
    }

    /** Runs every part of the benchmark, also after a part has failed. The first failure is thrown at the end. */
    void run() {
        List<Part> parts = new ArrayList<>(
                List.of(this::engine, this::stockOnDisk, this::engineOnDisk, this::stockOnTheEnginesMedium));
        if (!pace.isQuick()) {
            parts.addAll(List.of(this::growth, this::quorum));
        }
        List<Exception> failures = new ArrayList<>();
        for (Part part : parts) {
            try {
                part.run();
            } catch (IOException | UncheckedIOException | IllegalStateException e) {
                report.fail(e);
                failures.add(e);
            }
        }
        if (!failures.isEmpty()) {
            throw new IllegalStateException(
                    "some results are missing. " + failures.get(0).getMessage(), failures.get(0));
        }
    }

    private interface Part {
        void run() throws IOException;
    }

    private void engine() throws IOException {
        try (Server server = startEngine(serverIn(disk, "engine"), "engine")) {
            Meter meter = new Meter(pace, report, server);
            Insanity table = populate(server, PMEM);
            report.add(ENGINE, "bytes per row", (double) heapFigure(server, "used_bytes") / table.rows());
            meter.warmUp(table.mix(50), pace.warmUp().dividedBy(2));
            Map<String, Double> topRates = measureAll(ENGINE, meter, table);
            topRates.keySet().retainAll(List.of(READ, MIXED));
            for (Map.Entry<String, Double> top : topRates.entrySet()) {
                meter.atRate(ENGINE, top.getKey() + " at half rate", workload(table, top.getKey()), top.getValue() / 2);
            }
            duringPurge(server, meter, table, Objects.requireNonNull(topRates.get(MIXED)) / 2);
            beyondTheMix(ENGINE, server, table, "pmem");

            server.stop();
            server.start("--pmem", "short_path=false");
            Insanity again = insanity(server, pace.partitions());
            meter.warmUp(again.mix(50), pace.warmUp());
            measureAll("engine, short path off", meter, again);
        }
    }

    private void stockOnDisk() throws IOException {
        try (Server server = serverIn(disk, "stock").start("--stock")) {
            Meter meter = new Meter(pace, report, server);
            Insanity table = populate(server, TRIE);
            server.compact(KEYSPACE);
            long bytes = server.files(KEYSPACE).stream()
                    .mapToLong(file -> file.toFile().length())
                    .sum();
            report.add(STOCK, "bytes per row", (double) bytes / table.rows());
            meter.warmUp(table.mix(50), pace.warmUp());
            for (String workload : List.of(READ, MIXED)) {
                server.compact(KEYSPACE);
                try (Eviction eviction = new Eviction(server.files(KEYSPACE))) {
                    meter.topRate("stock, evicted", workload, workload(table, workload));
                }
            }
            server.compact(KEYSPACE);
            measureAll(STOCK, meter, table);
            beyondTheMix(STOCK, server, table, "trie");
            report.add(STOCK, "seconds from SIGKILL to the first read", seconds(server.crashAndRead(FIRST_READ)));

            server.stop();
            server.start("--set", "commitlog_sync=batch", "--set", "commitlog_sync_period=0ms");
            measureUpdates("stock, batch sync", meter, insanity(server, pace.partitions()));
        }
    }

    private void engineOnDisk() throws IOException {
        try (Server server = serverIn(disk, "engine-on-disk").start("--pmem", "durability=power")) {
            measureUpdates("engine, disk file", new Meter(pace, report, server), populate(server, PMEM));
        }
    }

    private void stockOnTheEnginesMedium() throws IOException {
        try (Server server = serverIn(fast, "stock").start("--stock")) {
            Meter meter = new Meter(pace, report, server);
            Insanity table = populate(server, TRIE);
            meter.warmUp(table.mix(50), pace.warmUp());
            server.compact(KEYSPACE);
            measureAll("stock, on the engine's medium", meter, table);
        }
    }

    /** Measures one node's restart when it is empty, and its throughput and restart with ten times the usual data. */
    private void growth() throws IOException {
        try (Server server = startEngine(serverIn(disk, "growth"), "growth")) {
            createKeyspace(server, 1);
            insanity(server, 0).create(PMEM);
            measureRestart("engine, empty", server);
            Insanity table = insanity(server, 10 * pace.partitions());
            table.populate();
            Meter meter = new Meter(pace, report, server);
            meter.warmUp(table.mix(50), pace.warmUp().dividedBy(2));
            measureAll("engine, 10x the data", meter, table);
            measureRestart("engine, 10x the data", server);
        }
    }

    /** Measures QUORUM requests on three nodes that run the engine, for a pmem table and for a trie table. */
    private void quorum() throws IOException {
        try (Server first = serverIn(disk, "first");
                Server second = new Server(scripts, disk.resolve("second"), "127.0.0.2");
                Server third = new Server(scripts, disk.resolve("third"), "127.0.0.3")) {
            for (Server server : List.of(first, second, third)) {
                startEngine(server, server.address, "--seed", first.address, "--set", "auto_bootstrap=false");
            }
            createKeyspace(first, 3);
            Meter meter = new Meter(pace, report, first, second, third);
            Map<String, Insanity> tables = new LinkedHashMap<>();
            for (String memtable : List.of("pmem", "trie")) {
                Insanity table = new Insanity(
                        first.connection(), KEYSPACE + "." + memtable, QUORUM_PARTITIONS, Request.Level.QUORUM);
                table.create("memtable = '" + memtable + "'");
                tables.put(memtable.equals("pmem") ? ENGINE : STOCK, table);
            }
            // Waits for the schema to reach the other nodes.
            LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(5));
            for (Insanity table : tables.values()) {
                table.populate();
                meter.warmUp(table.mix(50), pace.warmUp().dividedBy(2));
            }
            Stream.of(first, second, third).forEach(server -> server.compact(KEYSPACE));
            for (String workload : List.of(READ, UPDATE)) {
                for (Map.Entry<String, Insanity> table : tables.entrySet()) {
                    meter.topRate(table.getKey(), workload + " at QUORUM", workload(table.getValue(), workload));
                }
            }
        }
    }

    /** Measures latencies while the engine purges the expired rows of another table. */
    private void duringPurge(Server server, Meter meter, Insanity table, double perSecond) throws IOException {
        String left =
                "SELECT partitions FROM system_pmem.tables WHERE keyspace_name = 'bench' AND table_name = 'expiring'";
        Insanity expiring =
                new Insanity(server.connection(), KEYSPACE + ".expiring", pace.partitions(), Request.Level.ONE);
        expiring.create(PMEM + " AND gc_grace_seconds = 0 AND default_time_to_live = "
                + pace.spell().toSeconds());
        expiring.populate();
        long before = server.connection().figure(left);
        meter.atRate(ENGINE, MIXED + " at half rate, during a purge", workload(table, MIXED), perSecond);
        report.add(ENGINE, "partitions purged meanwhile", (double)
                (before - server.connection().figure(left)));
        server.connection().run("DROP TABLE bench.expiring");
    }

    private void beyondTheMix(String contender, Server server, Insanity table, String memtable) throws IOException {
        Meter meter = new Meter(pace, report, server);
        if (!pace.isQuick()) {
            Workload slices = new WideTable(server.connection(), KEYSPACE + ".wide", "memtable = '" + memtable + "'");
            server.compact(KEYSPACE);
            meter.warmUp(slices, pace.warmUp().dividedBy(6));
            meter.topRate(contender, "slice of a wide partition", slices);
            meter.warmUp(table.scan(), pace.warmUp().dividedBy(2));
            meter.topRate(contender, "1,000 rows of a scan", table.scan());
        }
        Stress stress = new Stress(scripts, pace, server, memtable);
        stress.warmUp();
        for (String workload : WORKLOADS) {
            report.add(stress.measure(contender, workload));
        }
    }

    private Map<String, Double> measureAll(String contender, Meter meter, Insanity table) throws IOException {
        Map<String, Double> rates = new LinkedHashMap<>();
        for (String workload : WORKLOADS) {
            rates.put(
                    workload,
                    meter.topRate(contender, workload, workload(table, workload))
                            .perSecond());
        }
        return rates;
    }

    private void measureUpdates(String contender, Meter meter, Insanity table) throws IOException {
        meter.warmUp(workload(table, UPDATE), pace.warmUp().dividedBy(2));
        meter.topRate(contender, UPDATE, workload(table, UPDATE));
    }

    private void measureRestart(String contender, Server server) throws IOException {
        double[] seconds = new double[RESTARTS];
        long slowestOpenMillis = 0;
        for (int i = 0; i < RESTARTS; i++) {
            seconds[i] = seconds(server.crashAndRead(FIRST_READ));
            slowestOpenMillis = Math.max(slowestOpenMillis, heapFigure(server, "open_millis"));
        }
        Arrays.sort(seconds);
        report.add(contender, "seconds from SIGKILL to the first read", seconds[RESTARTS / 2]);
        report.add(contender, "milliseconds to open the heap", (double) slowestOpenMillis);
    }

    private Server serverIn(Path parent, String name) {
        return new Server(scripts, parent.resolve(name), "127.0.0.1");
    }

    private Server startEngine(Server server, String heap, String... options) throws IOException {
        String durability = Files.getFileStore(fast).type().equals("tmpfs") ? "process" : "power";
        return server.start(Stream.concat(
                        Stream.of(
                                "--pmem",
                                "directory=" + fast.resolve("heap-" + heap),
                                "--pmem",
                                "durability=" + durability,
                                "--pmem",
                                "size=6GiB"),
                        Stream.of(options))
                .toArray(String[]::new));
    }

    private Insanity populate(Server server, String options) throws IOException {
        createKeyspace(server, 1);
        Insanity table = insanity(server, pace.partitions());
        table.create(options);
        table.populate();
        return table;
    }

    private static Insanity insanity(Server server, int partitions) throws IOException {
        return new Insanity(server.connection(), TABLE, partitions, Request.Level.ONE);
    }

    private static void createKeyspace(Server server, int replicas) throws IOException {
        server.connection()
                .run("CREATE KEYSPACE " + KEYSPACE
                        + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': " + replicas + "}");
    }

    private static Workload workload(Insanity table, String name) throws IOException {
        return table.mix(name.equals(READ) ? 0 : name.equals(MIXED) ? 20 : 100);
    }

    private static long heapFigure(Server server, String column) throws IOException {
        return server.connection().figure("SELECT " + column + " FROM system_pmem.heaps");
    }

    private static double seconds(Duration duration) {
        return duration.toMillis() / 1e3;
    }
}
