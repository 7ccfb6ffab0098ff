package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import com.datastax.oss.driver.api.core.cql.AsyncResultSet;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.cql.Statement;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * A table of int keys and blobs. Each blob is computed from its key and size, so reads can be checked without a model.
 */
final class Blobs {
    private static final int IN_FLIGHT = 16;

    final String name;
    private final String keyspace;
    private final Node node;

    Blobs(Node node, String name, String options) {
        this(node, SampleTable.KEYSPACE, name, options);
    }

    Blobs(Node node, String keyspace, String name, String options) {
        this(keyspace, name, node);
        node.cql().execute("CREATE TABLE " + this + " (k int PRIMARY KEY, v blob) WITH " + options);
    }

    private Blobs(String keyspace, String name, Node node) {
        this.keyspace = keyspace;
        this.node = node;
        this.name = name;
    }

    /** Returns the same table, as another node of the cluster serves it. */
    Blobs on(Node other) {
        return new Blobs(keyspace, name, other);
    }

    void put(int from, int to, IntUnaryOperator sizeBytes, int ttlSeconds) {
        PreparedStatement insert =
                node.cql().session().prepare("INSERT INTO " + this + " (k, v) VALUES (?, ?) USING TTL ?");
        forEach(from, to, k -> insert.bind(k, value(k, sizeBytes.applyAsInt(k)), ttlSeconds));
    }

    void delete(int from, int to) {
        PreparedStatement delete = node.cql().session().prepare("DELETE FROM " + this + " WHERE k = ?");
        forEach(from, to, k -> delete.bind(k));
    }

    void assertHolds(int from, int to, IntUnaryOperator sizeBytes) {
        List<Integer> keys = new ArrayList<>();
        for (Row row : node.cql()
                .session()
                .execute(SimpleStatement.newInstance("SELECT * FROM " + this).setPageSize(100))) {
            int k = row.getInt("k");
            assertThat(row.getByteBuffer("v").equals(value(k, sizeBytes.applyAsInt(k))))
                    .as("value %d is intact", k)
                    .isTrue();
            keys.add(k);
        }
        assertThat(keys.stream().sorted())
                .as("the keys of %s", this)
                .isEqualTo(IntStream.range(from, to).boxed().toList());
    }

    /** Reads each key on its own, and returns how many have a row. */
    int countByKey(int from, int to) {
        PreparedStatement select = node.cql().session().prepare("SELECT k FROM " + this + " WHERE k = ?");
        return forEach(from, to, k -> select.bind(k));
    }

    long figure(String column) {
        return node.tableFigure(keyspace, name, column);
    }

    @Override
    public String toString() {
        return keyspace + "." + name;
    }

    /** Runs a statement for each key, and returns the number of rows in all the answers. */
    private int forEach(int from, int to, IntFunction<Statement<?>> statement) {
        Deque<CompletableFuture<AsyncResultSet>> inFlight = new ArrayDeque<>();
        int rows = 0;
        for (int k = from; k < to; k++) {
            inFlight.add(node.cql().session().executeAsync(statement.apply(k)).toCompletableFuture());
            if (inFlight.size() == IN_FLIGHT) {
                rows += inFlight.remove().join().remaining();
            }
        }
        return rows
                + inFlight.stream()
                        .mapToInt(answer -> answer.join().remaining())
                        .sum();
    }

    static ByteBuffer value(int k, int sizeBytes) {
        byte[] bytes = new byte[sizeBytes];
        new SplittableRandom(k).nextBytes(bytes);
        return ByteBuffer.wrap(bytes);
    }
}
