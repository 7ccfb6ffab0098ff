package io.cassandrapmem.bench.node;

import static io.cassandrapmem.bench.node.Contender.ENGINE;
import static io.cassandrapmem.bench.node.Contender.STOCK;
import static io.cassandrapmem.bench.node.Site.KEYSPACE;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;

/** The cases in which each contender has one node of its own, with one replica at consistency level ONE. */
record SingleNodeCases(Site site, Meter meter, Pace pace, Report report) {
    private static final int RESTARTS = 3;
    /** A page of a scan takes milliseconds, so a few in flight saturate a node. */
    private static final int SCANS_IN_FLIGHT = 4;

    /** Reads and updates of small partitions, their latency at half the top rate, and the size of a row. */
    void node() throws IOException {
        Tables tables = new Tables(meter);
        Contender engine = tables.add(ENGINE, true, site.engine(), pace.partitions());
        tables.add("engine, short path off", true, site.engine("--pmem", "short_path=false"), pace.partitions());
        Contender stock = tables.add(STOCK, false, site.onDisk("--stock"), pace.partitions());
        double rows = (double) tables.of(engine).rows();
        report.add(ENGINE, "bytes per row", (double) heapFigure(serverOf(engine), "used_bytes") / rows);
        report.add(STOCK, "bytes per row", (double) compressedBytes(stock, tables.of(stock)) / rows);
        tables.warmUp();
        for (Mix mix : Mix.values()) {
            for (Result top : tables.compare(mix, Tables.MANY)) {
                if (top.contender().equals(ENGINE) && mix != Mix.UPDATE && !pace.isQuick()) {
                    atHalfRate(engine, mix, tables.load(engine, mix.updatePercent), top.perSecond() / 2);
                }
            }
        }
        Stress.compare(site.scripts, pace, meter, List.of(engine, stock));
        report.add(STOCK, "seconds from SIGKILL to the first read", crashAndRead(serverOf(stock), tables.of(stock)));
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

    /** Restart and throughput with ten times the usual data. */
    void growth() throws IOException {
        Tables tables = new Tables(meter);
        Server large = site.engine();
        Site.createKeyspace(large.client(), KEYSPACE, 1);
        Insanity empty = new Insanity(large.client(), KEYSPACE + ".empty", 0, Request.Level.ONE);
        empty.create("memtable = 'pmem'");
        measureRestart("engine, empty", large, empty);
        Contender grown = tables.add("engine, 10x the data", true, large, 10 * pace.partitions());
        tables.add(ENGINE, true, site.engine(), pace.partitions());
        tables.warmUp();
        for (Mix mix : Mix.values()) {
            tables.compare(mix, Tables.MANY);
        }
        measureRestart(grown.name(), large, tables.of(grown));
    }

    /** Returns the size of a stock table with Cassandra's default compression, and then restores the table's options. */
    private static long compressedBytes(Contender stock, Insanity table) throws IOException {
        Server server = serverOf(stock);
        server.client().run("ALTER TABLE " + table.table + " WITH compression = {'class': 'LZ4Compressor'}");
        stock.compact(KEYSPACE);
        server.client().run("ALTER TABLE " + table.table + " WITH " + stock.tableOptions());
        return server.fileBytes(KEYSPACE);
    }

    private void atHalfRate(Contender engine, Mix mix, Load load, double perSecond) throws IOException {
        Driver steady = spell -> Driver.Timing.of(load.atRate(perSecond, spell));
        meter.compare(mix.label + " at half rate", Result.LIGHT, 0, List.of(engine), contender -> steady);
        if (mix == Mix.MIXED) {
            Driver purging = duringPurge(engine, steady);
            meter.compare(
                    mix.label + " at half rate, during a purge", Result.LIGHT, 0, List.of(engine), any -> purging);
            serverOf(engine).client().run("DROP TABLE IF EXISTS " + KEYSPACE + ".expiring");
        }
    }

    /** Returns a driver that first fills another table with rows that expire during the spell. */
    private Driver duringPurge(Contender engine, Driver driver) throws IOException {
        Client client = serverOf(engine).client();
        Insanity expiring = new Insanity(client, KEYSPACE + ".expiring", pace.partitions(), Request.Level.ONE);
        return new Driver() {
            @Override
            public void prepare() throws IOException {
                client.run("DROP TABLE IF EXISTS " + expiring.table);
                expiring.create(engine.tableOptions() + " AND gc_grace_seconds = 0 AND default_time_to_live = "
                        + pace.spell().toSeconds());
                expiring.populate();
            }

            @Override
            public Timing run(Duration spell) throws IOException {
                return driver.run(spell);
            }
        };
    }

    private static Driver evicting(Server server, Driver driver) {
        return spell -> {
            try (Eviction eviction = new Eviction(server.files(KEYSPACE))) {
                return driver.run(spell);
            }
        };
    }

    private void measureRestart(String contender, Server server, Insanity table) throws IOException {
        double[] seconds = new double[RESTARTS];
        long slowestOpenMillis = 0;
        for (int i = 0; i < RESTARTS; i++) {
            seconds[i] = crashAndRead(server, table);
            slowestOpenMillis = Math.max(slowestOpenMillis, heapFigure(server, "open_millis"));
        }
        Arrays.sort(seconds);
        report.add(contender, "seconds from SIGKILL to the first read", seconds[RESTARTS / 2]);
        report.add(contender, "milliseconds to open the heap", (double) slowestOpenMillis);
    }

    /** Returns the seconds from SIGKILL until a read of the table is answered. */
    private static double crashAndRead(Server server, Insanity table) throws IOException {
        String read = "SELECT * FROM " + table.table + " WHERE name = '0000' AND choice = false";
        return (double) server.crashAndRead(read).toMillis() / 1e3;
    }

    private static long heapFigure(Server server, String column) throws IOException {
        return server.client().figure("SELECT " + column + " FROM system_pmem.heaps");
    }

    private static Server serverOf(Contender contender) {
        return contender.servers().get(0);
    }
}
