package io.cassandrapmem.bench.node;

import static io.cassandrapmem.bench.node.Contender.ENGINE;
import static io.cassandrapmem.bench.node.Contender.STOCK;
import static io.cassandrapmem.bench.node.Site.KEYSPACE;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import io.cassandrapmem.bench.client.Workload;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/** The cases in which each contender has one node of its own, with one replica at consistency level ONE. */
record SingleNodeCases(Site site, Meter meter, Pace pace, Report report) {
    /** A page of a scan takes milliseconds, so a few in flight saturate a node. */
    private static final int SCANS_IN_FLIGHT = 4;

    /** Reads, updates and batches in small partitions, the latency at half the top rate, and the size of a row. */
    void node() throws IOException {
        Tables tables = new Tables(meter);
        Contender engine = tables.add(ENGINE, true, site.engine(), pace.partitions());
        tables.add("engine, short path off", true, site.engine("--pmem", "short_path=false"), pace.partitions());
        Contender stock = tables.add(STOCK, false, site.onDisk("--stock"), pace.partitions());
        double rows = (double) tables.of(engine).rows();
        report.add(ENGINE, "bytes per row", (double) serverOf(engine).heapFigure("used_bytes") / rows);
        report.add(STOCK, "bytes per row", (double) stock.lz4Bytes(tables.of(stock).table) / rows);
        tables.warmUp();
        for (Mix mix : Mix.values()) {
            for (Result top : tables.compare(mix, Tables.MANY)) {
                if (top.contender().equals(ENGINE) && mix != Mix.UPDATE && !pace.isQuick()) {
                    atHalfRate(engine, mix, tables.load(engine, mix.updatePercent), top.perSecond() / 2);
                }
            }
        }
        meter.compare("batch", Result.LIGHT, Tables.MANY, tables.contenders(), contender -> {
            Insanity table = tables.of(contender);
            return Driver.closedLoop(table.load(table.batches()), Tables.MANY);
        });
        Stress.compare(site.scripts, pace, meter, List.of(engine, stock));
        report.add(STOCK, RestartCase.FIGURE, RestartCase.secondsToFirstRead(serverOf(stock), tables.of(stock).table));
    }

    /** Slices of wide partitions, and pages of a full scan. */
    void ranges() throws IOException {
        Tables tables = new Tables(meter);
        tables.add(ENGINE, true, site.engine(), pace.partitions());
        tables.add(STOCK, false, site.onDisk("--stock"), pace.partitions());
        meter.compare("slice of a wide partition", Result.LIGHT, Tables.MANY, tables.contenders(), contender -> {
            Client client = serverOf(contender).client();
            Load slices = new Load(client, new WideTable(client, KEYSPACE + ".wide", contender.tableOptions()));
            contender.compact(KEYSPACE);
            return Driver.closedLoop(slices, Tables.MANY);
        });
        meter.compare("1,000 rows of a scan", Result.LIGHT, SCANS_IN_FLIGHT, tables.contenders(), contender -> {
            contender.compact(KEYSPACE);
            return Driver.closedLoop(
                    tables.of(contender).load(tables.of(contender).scan()), SCANS_IN_FLIGHT);
        });
    }

    /** Small additions to a wide partition and to a large set. */
    void appends() throws IOException {
        List<Contender> contenders = List.of(
                new Contender(ENGINE, true, List.of(site.engine())),
                new Contender(STOCK, false, List.of(site.onDisk("--stock"))));
        for (Contender contender : contenders) {
            Site.createKeyspace(serverOf(contender).client(), KEYSPACE, 1);
        }
        meter.compare("row of a wide partition", Result.LIGHT, Tables.MANY, contenders, contender -> {
            Client client = serverOf(contender).client();
            WideTable table = new WideTable(client, KEYSPACE + ".wide", contender.tableOptions());
            return Driver.closedLoop(new Load(client, table.appends()), Tables.MANY);
        });
        for (int elements : new int[] {10_000, 100_000}) {
            String workload = String.format(Locale.ROOT, "element of a set of %,d", elements);
            meter.compare(workload, Result.LIGHT, Tables.MANY, contenders, contender -> {
                Client client = serverOf(contender).client();
                SetTable table = new SetTable(client, KEYSPACE + ".s" + elements, contender.tableOptions(), elements);
                return flushingFirst(contender, Driver.closedLoop(new Load(client, table), Tables.MANY));
            });
        }
    }

    /** Stock adds to a set fastest while few of the set's elements are in the memtable. */
    private static Driver flushingFirst(Contender contender, Driver driver) {
        return driver.after(() -> {
            if (!contender.isEngine()) {
                serverOf(contender).nodetool("flush", KEYSPACE);
            }
        });
    }

    /** Both contenders keep their rows on the disk, and acknowledge a write only after a sync. */
    void synced() throws IOException {
        Tables tables = new Tables(meter);
        tables.add("engine, disk file", true, site.onDisk("--pmem", "durability=power"), pace.partitions());
        Server stock = site.onDisk(
                "--stock",
                "--set",
                "commitlog_sync=batch",
                "--set",
                "commitlog_sync_period=0ms",
                "--set",
                "concurrent_writes=128");
        tables.add("stock, batch sync", false, stock, pace.partitions());
        tables.warmUp();
        tables.compare(Mix.READ, Tables.MANY);
        tables.compare(Mix.UPDATE, Tables.MANY);
    }

    /** Shows how much stock's reads depend on where its files are. */
    void placement() throws IOException {
        Tables tables = new Tables(meter);
        // The kernel does not evict pages that are mapped.
        Server unmapped = site.onDisk("--stock", "--set", "disk_access_mode=mmap_index_only");
        Contender evicted = tables.add("stock, evicted", false, unmapped, pace.partitions());
        tables.add("stock, on the engine's medium", false, site.onMedium("--stock"), pace.partitions());
        tables.add(STOCK, false, site.onDisk("--stock"), pace.partitions());
        tables.warmUp();
        meter.compare(Mix.READ.label, Result.LIGHT, Tables.MANY, tables.contenders(), contender -> {
            Driver reads = Driver.closedLoop(tables.load(contender, 0), Tables.MANY);
            return contender.equals(evicted) ? evicting(serverOf(evicted), reads) : reads;
        });
    }

    /** Shows whether the purge keeps up with writes at full load, if every row expires after a few seconds. */
    void expiry() throws IOException {
        Server server = site.engine();
        Client client = server.client();
        Site.createKeyspace(client, KEYSPACE, 1);
        String options = "memtable = 'pmem' AND gc_grace_seconds = 0 AND default_time_to_live = 5";
        BlobTable events = new BlobTable(client, KEYSPACE + ".events", options, 100);
        Duration window = pace.spell().multipliedBy(4);
        for (int windows = 1; windows <= pace.spells() + 1; windows++) {
            Load.Outcome outcome = new Load(client, events).withClients(Tables.MANY, window);
            String when = ENGINE + ", after " + windows * window.toSeconds() + " s";
            report.add(when, "expiring rows written per second", outcome.perSecond());
            report.add(when, "MiB used by expiring rows", (double) server.heapFigure("used_bytes") / (1 << 20));
        }
    }

    /** Throughput with ten times the usual data. */
    void growth() throws IOException {
        Tables tables = new Tables(meter);
        tables.add("engine, 10x the data", true, site.engine(), 10 * pace.partitions());
        tables.add(ENGINE, true, site.engine(), pace.partitions());
        tables.warmUp();
        for (Mix mix : Mix.values()) {
            tables.compare(mix, Tables.MANY);
        }
    }

    /**
     * Compares the latency of a load with that of requests that do nothing, at the same rate. Those show the delays
     * that the machine, the JVM and the protocol cause by themselves.
     */
    private void atHalfRate(Contender engine, Mix mix, Load load, double perSecond) throws IOException {
        Map<Contender, Driver> drivers = new LinkedHashMap<>();
        drivers.put(engine, Driver.atRate(load, perSecond));
        if (mix == Mix.MIXED) {
            drivers.put(engine.named("engine, during a purge"), duringPurge(engine, Driver.atRate(load, perSecond)));
        }
        Load nothing = new Load(serverOf(engine).client(), Workload.NOTHING);
        drivers.put(engine.named("OPTIONS"), Driver.atRate(nothing, perSecond));
        meter.compare(
                mix.label + " at half rate",
                Result.LIGHT,
                0,
                List.copyOf(drivers.keySet()),
                contender -> Objects.requireNonNull(drivers.get(contender)));
        serverOf(engine).client().run("DROP TABLE IF EXISTS " + KEYSPACE + ".expiring");
    }

    /** Returns a driver that first fills another table with rows that expire during the spell. */
    private Driver duringPurge(Contender engine, Driver driver) throws IOException {
        Client client = serverOf(engine).client();
        Insanity expiring = new Insanity(client, KEYSPACE + ".expiring", pace.partitions(), Request.Level.ONE);
        expiring.create(engine.tableOptions() + " AND gc_grace_seconds = 0 AND default_time_to_live = "
                + pace.spell().toSeconds());
        return driver.after(expiring::populate);
    }

    private static Driver evicting(Server server, Driver driver) {
        return spell -> {
            try (Eviction eviction = new Eviction(server.files(KEYSPACE))) {
                return driver.run(spell);
            }
        };
    }

    private static Server serverOf(Contender contender) {
        return contender.servers().get(0);
    }
}
