package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Request;
import io.cassandrapmem.bench.client.Writes;
import java.io.IOException;
import java.util.concurrent.ThreadLocalRandom;

/** Partitions with one value of random bytes each. As a workload, the table inserts a partition with a random key. */
final class BlobTable implements Writes {
    private final byte[] insert;
    private final byte[] value;

    /** Creates the table, unless it exists. */
    BlobTable(Client client, String table, String options, int valueBytes) throws IOException {
        client.run("CREATE TABLE IF NOT EXISTS " + table + " (k bigint PRIMARY KEY, v blob) WITH " + options);
        insert = client.prepare("INSERT INTO " + table + " (k, v) VALUES (?, ?)");
        value = new byte[valueBytes];
    }

    @Override
    public void write(int stream, Request request) {
        ThreadLocalRandom.current().nextBytes(value);
        request.execute(insert, Request.Level.ONE, 2)
                .value(ThreadLocalRandom.current().nextLong(), Long.BYTES)
                .value(value);
    }
}
