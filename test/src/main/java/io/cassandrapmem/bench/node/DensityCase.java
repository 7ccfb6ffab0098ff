package io.cassandrapmem.bench.node;

import static io.cassandrapmem.bench.node.Contender.ENGINE;
import static io.cassandrapmem.bench.node.Contender.STOCK;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Workload;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Measures the bytes per row of several kinds of data, in a heap and in SSTables with LZ4, and what compression costs
 * their reads and writes.
 *
 * @param ownDocuments a file with one document on each line, or null
 */
record DensityCase(
        Site site,
        Meter meter,
        Pace pace,
        Report report,
        @Nullable Path ownDocuments) {
    /** Longer than the engine rests after a training that has changed nothing. */
    private static final Duration STEADY_FOR = Duration.ofSeconds(30);

    private static final int WIDE_ROWS = 1000;

    private interface Filler {
        Shape fill(Client client, String table, String options) throws IOException;
    }

    void run() throws IOException {
        List<Contender> contenders = List.of(
                new Contender(ENGINE, true, List.of(site.engine())),
                new Contender("engine, compression off", true, List.of(site.engine("--pmem", "compression=false"))),
                new Contender(STOCK, false, List.of(site.onDisk("--stock"))));
        int count = pace.partitions();
        measure("orders", contenders, documents(Documents.orders(count), 1));
        measure(
                "time series",
                contenders,
                (client, table, options) -> new SeriesTable(client, table, options, 4 * count / WIDE_ROWS));
        measure("log lines", contenders, documents(Documents.logLines(count), WIDE_ROWS));
        measure("random bytes", contenders, documents(Documents.randomBytes(count), 1));
        if (ownDocuments != null) {
            measure("own documents", contenders, documents(Documents.linesOf(ownDocuments), 1));
        }
    }

    private static Filler documents(List<byte[]> documents, int rowsPerPartition) {
        return (client, table, options) -> new DocumentTable(client, table, options, documents, rowsPerPartition);
    }

    private void measure(String name, List<Contender> contenders, Filler filler) throws IOException {
        String reads = "read of " + name;
        String writes = "write of " + name;
        if (!meter.isSelected(name) && !meter.isSelected(reads) && !meter.isSelected(writes)) {
            return;
        }
        Map<Contender, Shape> tables = new HashMap<>();
        for (Contender contender : contenders) {
            Client client = contender.servers().get(0).client();
            Site.createKeyspace(client, Site.KEYSPACE, 1);
            Shape table = filler.fill(client, Site.KEYSPACE + ".t", contender.tableOptions());
            tables.put(contender, table);
            report.add(
                    contender.name(), "bytes per row of " + name, (double) bytesOf(contender) / (double) table.rows());
        }
        contenders.forEach(contender -> contender.compact(Site.KEYSPACE));
        compare(reads, contenders, tables, Shape::reads);
        compare(writes, contenders, tables, Shape::writes);
        for (Contender contender : contenders) {
            contender.servers().get(0).client().run("DROP KEYSPACE " + Site.KEYSPACE);
        }
    }

    private void compare(
            String name, List<Contender> contenders, Map<Contender, Shape> tables, Function<Shape, Workload> workload)
            throws IOException {
        meter.compare(name, Result.LIGHT, Tables.MANY, contenders, contender -> {
            Workload requests = workload.apply(Objects.requireNonNull(tables.get(contender)));
            return Driver.closedLoop(new Load(contender.servers().get(0).client(), requests), Tables.MANY);
        });
    }

    private static long bytesOf(Contender contender) throws IOException {
        if (!contender.isEngine()) {
            return contender.lz4Bytes(Site.KEYSPACE + ".t");
        }
        return contender.name().equals(ENGINE) ? steadyBytes(contender) : contender.tableFigure("used_bytes");
    }

    /** Returns the table's used bytes once the engine has stopped recompressing it. */
    private static long steadyBytes(Contender engine) throws IOException {
        long before = -1;
        for (long bytes = engine.tableFigure("used_bytes"); bytes != before; bytes = engine.tableFigure("used_bytes")) {
            before = bytes;
            LockSupport.parkNanos(STEADY_FOR.toNanos());
        }
        return before;
    }
}
