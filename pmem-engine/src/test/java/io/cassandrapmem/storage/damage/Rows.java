package io.cassandrapmem.storage.damage;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.storage.model.Documents;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.cassandra.db.rows.Cell;

/**
 * A table with packed, wide and large partitions, of which some rows are compressed, and the rows that a read of it
 * must return unless the engine reports damage. Not thread-safe.
 */
final class Rows {
    private static final int PARTITIONS = 40;
    private static final int WIDE = 0;
    private static final int LARGE = 1;
    private static final int WIDE_AND_LARGE = 2;

    private final FakeClock clock = new FakeClock();
    private final Map<Integer, NavigableMap<Integer, ByteBuffer>> expected = new HashMap<>();
    private long timestamp;
    private int refusals;

    /**
     * Fills a new table. As real use does, this leaves overwritten and deleted rows, tombstones, a purge queue and
     * uncollected garbage in the heap.
     */
    static Rows writtenTo(Store store, Random random) {
        Rows rows = new Rows();
        PlainTable table = new PlainTable(store, rows.clock);
        for (int round = 0; round < 2; round++) {
            for (int partition = 0; partition < PARTITIONS; partition++) {
                int count = partition == WIDE ? 150 : partition == LARGE ? 1 : 1 + partition % 3;
                int valueBytes = partition == LARGE ? 30_000 : partition == WIDE_AND_LARGE ? 5000 : 60 + 4 * partition;
                for (int row = 0; row < count; row++) {
                    rows.insert(table, partition, row, valueBytes, random);
                }
            }
            // The first dictionary stays in use, and the second has yet to replace it.
            table.generation().compression().switchTo(Documents.anyDictionary(random));
        }
        rows.deleteRange(table, WIDE, 20, 25);
        rows.deleteRange(table, WIDE, 40, 110);
        rows.deleteRange(table, 5, 1, 1);
        rows.deleteRange(table, 6, 0, 9);
        PlainTable dropped = new PlainTable(store, rows.clock);
        dropped.insert(0, IntStream.range(0, 200));
        dropped.generation().retire();
        dropped.generation().discard();
        return rows;
    }

    Rows copy() {
        Rows copy = new Rows();
        expected.forEach((partition, rows) -> copy.expected.put(partition, new TreeMap<>(rows)));
        copy.timestamp = timestamp;
        return copy;
    }

    /** Returns the number of steps that failed because the engine reported damage. */
    int refusals() {
        return refusals;
    }

    /** Reads each partition, some slices and a full scan, and compares the results with the expected rows. */
    void read(Store store, Random random) {
        PlainTable table = tableOf(store);
        expected.forEach((partition, rows) -> attempt(() -> assertRows(table.select(partition), rows)));
        for (int left = 8; left > 0; left--) {
            int first = random.nextInt(150);
            int last = first + (random.nextBoolean() ? 0 : random.nextInt(30));
            boolean reversed = random.nextBoolean();
            NavigableMap<Integer, ByteBuffer> slice = expected.get(WIDE).subMap(first, true, last, true);
            attempt(() -> assertRows(
                    table.select(WIDE, PlainTable.slice(first, last), reversed),
                    reversed ? slice.descendingMap() : slice));
        }
        attempt(() -> scan(table));
    }

    /**
     * Runs random writes and maintenance. A later {@link #read} checks that a refused write changed nothing, and that
     * maintenance did not spread the damage.
     */
    void write(Store store, Random random) {
        PlainTable table = tableOf(store);
        for (int left = 12; left > 0; left--) {
            int partition = random.nextInt(1 + random.nextInt(PARTITIONS));
            attempt(() ->
                    insert(table, partition, random.nextInt(partition == WIDE ? 150 : 3), random.nextInt(300), random));
        }
        attempt(() -> deleteRange(table, random.nextInt(PARTITIONS), 1, 2));
        attempt(() -> SimulatedStore.purge(table.generation(), clock));
        attempt(() -> table.generation().compression().keepCopies());
        attempt(() -> table.generation().compression().recompressSome(() -> random.nextInt(30) > 0));
        int shard = random.nextInt(store.heap().shardCount());
        attempt(() -> store.forest().collectGarbage(shard));
        attempt(() -> store.forest().defragment(shard, 0, () -> true));
    }

    /** Runs a step, and counts a refusal if the engine reports damage. Any other exception fails the test. */
    void attempt(Runnable step) {
        try {
            step.run();
        } catch (HeapException e) {
            assertThat(e).hasMessageContaining("Damage in ");
            refusals++;
        }
    }

    private void scan(PlainTable table) {
        Iterator<Integer> inOrder = expected.keySet().stream()
                .sorted(Comparator.comparing(PlainTable::key))
                .iterator();
        table.generation().scan(KeyRange.ALL).forEachRemaining(found -> {
            int partition = inOrder.next();
            assertThat(found.partitionKey()).isEqualTo(PlainTable.key(partition));
            assertRows(table.values(found.unfilteredIterator()), expected.get(partition));
        });
        assertThat(inOrder.hasNext()).as("the scan ended early").isFalse();
        table.generation().checkCounters();
        assertThat(table.generation().partitionCount()).isEqualTo(PARTITIONS);
    }

    private void insert(PlainTable table, int partition, int row, int valueBytes, Random random) {
        ByteBuffer value = ByteBuffer.allocate(valueBytes);
        random.nextBytes(value.array());
        if (partition % 2 == 0 && row < 130) {
            Arrays.fill(value.array(), 0, valueBytes / 2, (byte) row);
        }
        table.usingTimestamp(++timestamp).insert(partition, IntStream.of(row), value, Cell.NO_TTL);
        expected.computeIfAbsent(partition, absent -> new TreeMap<>()).put(row, value);
    }

    private void deleteRange(PlainTable table, int partition, int first, int last) {
        table.usingTimestamp(++timestamp).deleteRange(partition, first, last);
        expected.get(partition).subMap(first, true, last, true).clear();
    }

    private PlainTable tableOf(Store store) {
        Generation generation = Iterables.getOnlyElement(store.generations());
        generation.useSchema(() -> PlainTable.METADATA);
        return new PlainTable(generation, clock);
    }

    private static void assertRows(Map<Integer, ByteBuffer> found, Map<Integer, ByteBuffer> wanted) {
        assertThat(List.copyOf(found.entrySet())).isEqualTo(List.copyOf(wanted.entrySet()));
    }
}
