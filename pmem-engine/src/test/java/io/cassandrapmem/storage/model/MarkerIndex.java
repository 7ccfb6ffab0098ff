package io.cassandrapmem.storage.model;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterators;
import com.google.common.primitives.Bytes;
import com.google.common.primitives.Longs;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.partition.IndexFunction;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.store.Generation;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.Set;
import java.util.function.BiConsumer;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;

/**
 * An index of the rows that have a row marker (primary key liveness), by the marker's timestamp. It depends on no
 * column, so it suits any table and no ALTER affects it.
 */
public record MarkerIndex(Generation generation) implements IndexFunction {
    public static final String DEFINITION = "markers";

    public static void attach(Generation generation) {
        generation.indexes().attach(DEFINITION, new MarkerIndex(generation));
    }

    /**
     * Asserts that the index has an entry for every row with a marker. The index may have further entries: a row that a
     * tombstone hides keeps its entry until the row is purged.
     */
    public static void assertNoRowLacksItsEntry(Generation generation) {
        Set<ByteBuffer> stored = new HashSet<>();
        generation
                .indexes()
                .scan(DEFINITION, new byte[0], null, true)
                .forEachRemaining(entry -> stored.add(ByteBuffer.wrap(entry.key())));
        Set<ByteBuffer> expected = new HashSet<>();
        generation.scan(KeyRange.ALL).forEachRemaining(partition -> {
            try (UnfilteredRowIterator content = partition.unfilteredIterator()) {
                Iterators.concat(Iterators.singletonIterator(content.staticRow()), Iterators.filter(content, Row.class))
                        .forEachRemaining(row -> new MarkerIndex(generation)
                                .entries(
                                        partition.partitionKey(),
                                        row,
                                        (key, value) -> expected.add(ByteBuffer.wrap(key))));
            }
        });
        assertThat(stored.containsAll(expected)).as("each row has its entries").isTrue();
    }

    @Override
    public void entries(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries) {
        if (!row.primaryKeyLivenessInfo().isEmpty()) {
            byte[] term = Longs.toByteArray(row.primaryKeyLivenessInfo().timestamp());
            entries.accept(
                    Bytes.concat(
                            term,
                            Keys.partition(partition),
                            Keys.clustering(generation.format().metadata().comparator, row.clustering())),
                    new byte[0]);
        }
    }
}
