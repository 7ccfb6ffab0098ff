package io.cassandrapmem.bench.node;

import static io.cassandrapmem.bench.node.Site.KEYSPACE;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * Compares the restart of a node whose heap grows step by step with the restart of an empty node. The two nodes take
 * turns, so that a change in the machine's speed affects both.
 */
record RestartCase(Site site, Pace pace, Report report) {
    static final String FIGURE = "seconds from SIGKILL to the first read";

    private static final String TABLE = KEYSPACE + ".pmem";
    private static final long GIB = 1L << 30;
    /** A row with a value of this size fills a block of the largest size. */
    private static final int FILLER_BYTES = 4000;

    private static final int BLOCK_BYTES = 4096;

    void run() throws IOException {
        Server empty = start();
        Server growing = start();
        fillUpTo(GIB, growing);
        compare("1 GiB", growing, empty);
        if (!pace.isQuick()) {
            new Insanity(growing.client(), TABLE, 10 * pace.partitions(), Request.Level.ONE).populate();
            compare("1 GiB and 10x the data", growing, empty);
            fillUpTo(16 * GIB, growing);
            compare("16 GiB", growing, empty);
        }
    }

    static double secondsToFirstRead(Server server, String insanityTable) throws IOException {
        String read = "SELECT * FROM " + insanityTable + " WHERE name = '0000' AND choice = false";
        return (double) server.crashAndRead(read).toMillis() / 1e3;
    }

    /** The Java heap is small, to leave the memory to the engine's heap. */
    private Server start() throws IOException {
        Server server = site.engine("--pmem", "size=20GiB", "--jvm", "-Xms1g", "--jvm", "-Xmx1g");
        Site.createKeyspace(server.client(), KEYSPACE, 1);
        new Insanity(server.client(), TABLE, 0, Request.Level.ONE).create("memtable = 'pmem'");
        fillerOn(server.client());
        return server;
    }

    private static BlobTable fillerOn(Client client) throws IOException {
        return new BlobTable(client, KEYSPACE + ".filler", "memtable = 'pmem'", FILLER_BYTES);
    }

    private static void fillUpTo(long usedBytes, Server server) throws IOException {
        Client client = server.client();
        BlobTable fill = fillerOn(client);
        new Load(client, fill).forRequests(Tables.MANY, (usedBytes - server.heapFigure("used_bytes")) / BLOCK_BYTES);
    }

    /**
     * The first kill is the slowest, because the kernel must then unmap every page that the node has just written. So
     * the report has the first restart beside the median.
     */
    private void compare(String size, Server grown, Server empty) throws IOException {
        List<Double> grownSeconds = new ArrayList<>();
        List<Double> emptySeconds = new ArrayList<>();
        List<Long> openMillis = new ArrayList<>();
        for (int round = 0; round < pace.spells(); round++) {
            grownSeconds.add(secondsToFirstRead(grown, TABLE));
            openMillis.add(grown.heapFigure("open_millis"));
            emptySeconds.add(secondsToFirstRead(empty, TABLE));
        }
        report.add("engine, " + size, FIGURE, Meter.median(grownSeconds, Number::doubleValue));
        report.add("engine, " + size + ", first kill", FIGURE, grownSeconds.get(0));
        report.add("engine, empty, beside " + size, FIGURE, Meter.median(emptySeconds, Number::doubleValue));
        report.add("engine, " + size, "milliseconds to open the heap", Meter.median(openMillis, Number::doubleValue));
    }
}
