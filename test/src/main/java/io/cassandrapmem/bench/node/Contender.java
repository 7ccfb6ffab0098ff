package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.util.List;

/**
 * One side of a comparison: a table's memtable, and the nodes that serve the table.
 *
 * @param isEngine whether the contender's tables are in a heap
 * @param memtable the name of the tables' memtable configuration
 */
record Contender(String name, boolean isEngine, String memtable, List<Server> servers) {
    static final String ENGINE = "engine";
    static final String TIERED = "engine, disk copy";
    static final String STOCK = "stock, cached";

    /** One of a node's counters. */
    interface Counter {
        long of(Server server) throws IOException;
    }

    Contender(String name, boolean isEngine, List<Server> servers) {
        this(name, isEngine, isEngine ? "pmem" : "trie", servers);
    }

    Contender named(String otherName) {
        return new Contender(otherName, isEngine, memtable, servers);
    }

    /** Returns the options of a CREATE TABLE. Stock reads cached SSTables fastest if they are not compressed. */
    String tableOptions() {
        return "memtable = '" + memtable() + "' AND compression = {'enabled': false}";
    }

    long sum(Counter counter) throws IOException {
        long sum = 0;
        for (Server server : servers) {
            sum += counter.of(server);
        }
        return sum;
    }

    /** Returns the sum of a column of {@code system_pmem.tables} over all tables and nodes, or 0 for stock. */
    long tableFigure(String column) throws IOException {
        return isEngine
                ? sum(server -> server.client().figure("SELECT sum(" + column + ") FROM system_pmem.tables"))
                : 0;
    }

    /** Returns the size of stock's only table with the default compression, and restores the table's options. */
    long lz4Bytes(String table) throws IOException {
        Server server = servers.get(0);
        server.client().run("ALTER TABLE " + table + " WITH compression = {'class': 'LZ4Compressor'}");
        compact(Site.KEYSPACE);
        server.client().run("ALTER TABLE " + table + " WITH " + tableOptions());
        return server.fileBytes(Site.KEYSPACE);
    }

    /** Puts a stock contender's tables into their best state for reads. */
    void compact(String keyspace) {
        if (!isEngine) {
            servers.forEach(server -> server.compact(keyspace));
        }
    }
}
