package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import io.cassandrapmem.bench.client.Rows;
import io.cassandrapmem.bench.client.Workload;
import io.cassandrapmem.bench.client.Writes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.PrimitiveIterator;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Partitions with thousands of rows, as in a time series. As a workload, the table reads short slices. Not thread-safe.
 */
final class WideTable implements Workload {
    private static final int PARTITIONS = 100;
    private static final int ROWS = 5000;
    private static final int BATCH_ROWS = 100;
    private static final int SLICE_ROWS = 20;

    private final byte[] insert;
    private final byte[] select;
    private final SplittableRandom random = new SplittableRandom(1);
    private final int[] firstValues = new int[Load.MAX_IN_FLIGHT];

    /** Creates and fills the table. */
    WideTable(Client client, String table, String options) throws IOException {
        client.run("CREATE TABLE " + table + " (k int, c int, v bigint, PRIMARY KEY (k, c)) WITH " + options);
        insert = client.prepare("INSERT INTO " + table + " (k, c, v) VALUES (?, ?, ?)");
        select = client.prepare("SELECT v FROM " + table + " WHERE k = ? AND c >= ? LIMIT " + SLICE_ROWS);
        PrimitiveIterator.OfInt values = IntStream.range(0, PARTITIONS * ROWS).iterator();
        Writes batches = (stream, request) -> {
            request.batch(Request.Level.ONE, BATCH_ROWS);
            for (int row = 0; row < BATCH_ROWS; row++) {
                int value = values.nextInt();
                request.add(insert, 3)
                        .value(value / ROWS, 4)
                        .value(value % ROWS, 4)
                        .value(value, Long.BYTES);
            }
        };
        new Load(client, batches).forRequests(8, PARTITIONS * ROWS / BATCH_ROWS);
    }

    /** Returns a workload in which each request adds a row at the end of a random partition. */
    Writes appends() {
        int[] rows = new int[PARTITIONS];
        return (stream, request) -> {
            int partition = random.nextInt(PARTITIONS);
            request.execute(insert, Request.Level.ONE, 3)
                    .value(partition, 4)
                    .value(ROWS + rows[partition]++, 4)
                    .value(random.nextLong(), Long.BYTES);
        };
    }

    @Override
    public void write(int stream, Request request) {
        int partition = random.nextInt(PARTITIONS);
        int row = random.nextInt(ROWS - SLICE_ROWS);
        firstValues[stream] = partition * ROWS + row;
        request.execute(select, Request.Level.ONE, 2).value(partition, 4).value(row, 4);
    }

    @Override
    public void check(int stream, ByteBuffer result) {
        Rows rows = new Rows(result);
        Rows.expect(rows.count() == SLICE_ROWS, "the number of rows");
        for (int row = 0; row < SLICE_ROWS; row++) {
            Rows.expect(rows.next() == firstValues[stream] + row, "a row's value");
        }
    }
}
