package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import io.cassandrapmem.bench.client.Rows;
import io.cassandrapmem.bench.client.Workload;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.SplittableRandom;

/** Reads short slices of partitions with thousands of rows, as for a time series. Not thread-safe. */
final class WideTable implements Workload {
    private static final int PARTITIONS = 100;
    private static final int ROWS = 5000;
    private static final int BATCH_ROWS = 100;
    private static final int SLICE_ROWS = 20;

    private final byte[] select;
    private final SplittableRandom random = new SplittableRandom(1);
    private final int[] firstValues = new int[Load.MAX_IN_FLIGHT];

    /** Creates and fills the table. */
    WideTable(Client client, String table, String options) throws IOException {
        client.run("CREATE TABLE " + table + " (k int, c int, v bigint, PRIMARY KEY (k, c)) WITH " + options);
        byte[] insert = client.prepare("INSERT INTO " + table + " (k, c, v) VALUES (?, ?, ?)");
        select = client.prepare("SELECT v FROM " + table + " WHERE k = ? AND c >= ? LIMIT " + SLICE_ROWS);
        Workload batches = new Workload() {
            private int value;

            @Override
            public void write(int stream, Request request) {
                request.batch(Request.Level.ONE, BATCH_ROWS);
                for (int row = 0; row < BATCH_ROWS; row++, value++) {
                    request.add(insert, 3)
                            .value(value / ROWS, 4)
                            .value(value % ROWS, 4)
                            .value(value, Long.BYTES);
                }
            }

            @Override
            public void check(int stream, ByteBuffer result) {
                Insanity.expectVoid(result);
            }
        };
        new Load(client, batches).forRequests(8, PARTITIONS * ROWS / BATCH_ROWS);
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
