package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import io.cassandrapmem.bench.client.Writes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.PrimitiveIterator;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Rows with one large set each. As a workload, the table adds one element to a random set. The element is one that the
 * set already has, so that the sets keep their size; neither contender knows that before it has merged. Not
 * thread-safe.
 */
final class SetTable implements Writes {
    private static final int SETS = 100;

    private final byte[] add;
    private final int elements;
    private final SplittableRandom random = new SplittableRandom(1);

    /** Creates and fills the table. */
    SetTable(Client client, String table, String options, int elements) throws IOException {
        this.elements = elements;
        client.run("CREATE TABLE " + table + " (k int PRIMARY KEY, s set<int>) WITH " + options);
        add = client.prepare("UPDATE " + table + " SET s = s + ? WHERE k = ?");
        PrimitiveIterator.OfInt keys = IntStream.range(0, SETS).iterator();
        Writes fill = (stream, request) -> add(request, keys.nextInt(), 0, elements);
        new Load(client, fill).forRequests(2, SETS);
    }

    @Override
    public void write(int stream, Request request) {
        add(request, random.nextInt(SETS), random.nextInt(elements), 1);
    }

    private void add(Request request, int key, int first, int count) {
        ByteBuffer set = ByteBuffer.allocate(Integer.BYTES * (1 + 2 * count)).putInt(count);
        for (int element = first; element < first + count; element++) {
            set.putInt(Integer.BYTES).putInt(element);
        }
        request.execute(add, Request.Level.ONE, 2).value(set.array()).value(key, 4);
    }
}
