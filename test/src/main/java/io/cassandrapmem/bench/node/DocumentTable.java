package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import io.cassandrapmem.bench.client.Rows;
import io.cassandrapmem.bench.client.Workload;
import io.cassandrapmem.bench.client.Writes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** One document in each row. A read fetches one document, and a write stores one again. Not thread-safe. */
final class DocumentTable implements Shape {
    private final List<byte[]> documents;
    private final int rowsPerPartition;
    private final byte[] insert;
    private final byte[] select;
    private final SplittableRandom random = new SplittableRandom(1);

    /** Creates and fills the table. With one row in each partition, the table has no clustering column. */
    DocumentTable(Client client, String table, String options, List<byte[]> documents, int rowsPerPartition)
            throws IOException {
        this.documents = documents;
        this.rowsPerPartition = rowsPerPartition;
        if (rowsPerPartition == 1) {
            client.run("CREATE TABLE " + table + " (k bigint PRIMARY KEY, v blob) WITH " + options);
            insert = client.prepare("UPDATE " + table + " SET v = ? WHERE k = ?");
            select = client.prepare("SELECT v FROM " + table + " WHERE k = ?");
        } else {
            client.run("CREATE TABLE " + table + " (k bigint, c int, v blob, PRIMARY KEY (k, c)) WITH " + options);
            insert = client.prepare("UPDATE " + table + " SET v = ? WHERE k = ? AND c = ?");
            select = client.prepare("SELECT v FROM " + table + " WHERE k = ? AND c = ?");
        }
        PrimitiveIterator.OfInt rows = IntStream.range(0, documents.size()).iterator();
        Writes all = (stream, request) -> write(request, rows.nextInt());
        new Load(client, all).forRequests(Tables.FEW, documents.size());
    }

    @Override
    public long rows() {
        return documents.size();
    }

    @Override
    public Workload reads() {
        int[] asked = new int[Load.MAX_IN_FLIGHT];
        return new Workload() {
            @Override
            public void write(int stream, Request request) {
                asked[stream] = random.nextInt(documents.size());
                addKey(request.execute(select, Request.Level.ONE, keyValues()), asked[stream]);
            }

            @Override
            public void check(int stream, ByteBuffer result) {
                Rows rows = new Rows(result);
                Rows.expect(rows.count() == 1 && rows.nextEquals(documents.get(asked[stream])), "a document");
            }
        };
    }

    @Override
    public Writes writes() {
        return (stream, request) -> write(request, random.nextInt(documents.size()));
    }

    private void write(Request request, int row) {
        addKey(request.execute(insert, Request.Level.ONE, 1 + keyValues()).value(documents.get(row)), row);
    }

    private int keyValues() {
        return rowsPerPartition == 1 ? 1 : 2;
    }

    private void addKey(Request request, int row) {
        request.value(row / rowsPerPartition, Long.BYTES);
        if (rowsPerPartition > 1) {
            request.value(row % rowsPerPartition, Integer.BYTES);
        }
    }
}
