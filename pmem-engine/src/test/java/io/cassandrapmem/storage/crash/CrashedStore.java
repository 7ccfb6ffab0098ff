package io.cassandrapmem.storage.crash;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import com.google.common.primitives.Longs;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.sim.CrashDriver;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.Lens;
import io.cassandrapmem.storage.model.MarkerIndex;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableMetadata;

/**
 * A store that is recovered from one crash image alone, so each table has the schema that the heap's catalogue
 * recorded. Not thread-safe.
 */
final class CrashedStore implements CrashDriver.Recovered<TableState> {
    private final Store store;
    private final FakeClock clock;
    private Map<Long, TableState> lastSeen = Map.of();

    CrashedStore(SimulatedMedium image, FakeClock clock) {
        this.store = Store.open(Heap.open(image, image.options()), occupied -> {});
        this.clock = clock;
        store.generations().forEach(MarkerIndex::attach);
    }

    @Override
    public Map<Long, TableState> check() {
        assertThat(Check.findings(store.forest())).isEmpty();
        checkOwnersOfTrees();
        store.generations().forEach(this::checkDictionaryCopies);
        Map<Long, TableState> found = new HashMap<>();
        store.generations().forEach(generation -> found.put(generation.number(), read(generation)));
        assertThat(found.entrySet().containsAll(lastSeen.entrySet()))
                .as("what was recovered is unchanged by the writes after it")
                .isTrue();
        lastSeen = found;
        return found;
    }

    /**
     * Writes, purges and collects garbage. These steps change the heap, but must not change what a read of any
     * recovered table returns.
     */
    @Override
    public void keepWriting(Random random) {
        List<Generation> generations = store.generations();
        if (generations.isEmpty() || random.nextInt(8) == 0) {
            PlainTable table = new PlainTable(store, clock);
            table.insert(1, IntStream.range(0, 3));
            assertThat(table.select(1)).hasSize(3);
        }
        if (!generations.isEmpty()) {
            Generation generation = generations.get(random.nextInt(generations.size()));
            writeAgain(generation, random);
            SimulatedStore.purge(generation, clock);
            clock.takeVisits();
            generation.compression().recompressSome(() -> random.nextInt(8) > 0);
        }
        store.forest().collectGarbage(random.nextInt(store.heap().shardCount()));
    }

    private static void writeAgain(Generation generation, Random random) {
        List<StoredPartition> partitions = Lists.newArrayList(generation.scan(KeyRange.ALL));
        if (!partitions.isEmpty()) {
            try (UnfilteredRowIterator rows =
                    partitions.get(random.nextInt(partitions.size())).unfilteredIterator()) {
                generation.put(PartitionUpdate.fromIterator(rows, ColumnFilter.selection(rows.columns())));
            }
        }
    }

    /**
     * Asserts that each tree of rows, purge entries or index entries belongs to a live generation, and that each
     * generation's size is the sum of those trees' sizes. {@link Check} has already compared each tree's size with a
     * walk of the tree, so the generations' sizes are then verified too.
     */
    private void checkOwnersOfTrees() {
        Map<String, Long> uncountedBytes = new HashMap<>();
        store.generations()
                .forEach(generation -> uncountedBytes.put(Long.toString(generation.number()), generation.sizeBytes()));
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            try (Pin pin = store.heap().shard(shard).pin()) {
                for (Tree tree : store.forest().trees(shard)) {
                    if (!tree.name().matches("catalogue|\\d+/views")) {
                        String owner = tree.name().substring(0, tree.name().indexOf('/'));
                        assertThat(uncountedBytes.computeIfPresent(owner, (same, bytes) -> bytes - tree.sizeBytes(pin)))
                                .as("the generation of tree %s", tree.name())
                                .isNotNull();
                    }
                }
            }
        }
        assertThat(uncountedBytes.values()).allMatch(bytes -> bytes == 0);
    }

    private void checkDictionaryCopies(Generation generation) {
        long copies = IntStream.range(0, store.heap().shardCount())
                .boxed()
                .flatMap(shard -> store.forest().trees(shard).stream())
                .filter(tree -> tree.name().startsWith(generation.number() + "/dictionary-"))
                .filter(tree -> tree.get(new byte[0]) != null)
                .count();
        assertThat(copies)
                .as("the copies of the listed dictionaries")
                .isEqualTo(2L * generation.compression().dictionaryCount());
    }

    private TableState read(Generation generation) {
        TableMetadata table = generation.format().metadata();
        ReadSelection whole = new ReadSelection(Slices.ALL, ColumnFilter.all(table), false);
        Lens lens = Lens.replica(clock);
        TableState state = TableState.empty(table);
        List<StoredPartition> scanned = Lists.newArrayList(generation.scan(KeyRange.ALL));
        for (StoredPartition partition : scanned) {
            String digest = lens.digest(partition.read(whole));
            assertThat(lens.digest(generation.read(partition.partitionKey(), whole)))
                    .as("a lookup of what a scan has found")
                    .isEqualTo(digest);
            state = state.with(partition.partitionKey(), digest);
        }
        assertThat(generation.partitionCount()).isEqualTo(scanned.size());
        if (generation.indexes().isComplete(MarkerIndex.DEFINITION)) {
            MarkerIndex.assertNoRowLacksItsEntry(generation);
        }
        return state.withLastViewRecord(lastOfUnbrokenViewRecords(generation));
    }

    /**
     * Asserts that the numbers of the view records have no gap, and returns the last number. All the records are for
     * one base row, so a gap would let an old update of a view be sent again without the newer update.
     */
    private static long lastOfUnbrokenViewRecords(Generation generation) {
        long last = generation.viewLog().lastNumber();
        List<Long> numbers = Lists.transform(
                Lists.newArrayList(generation.viewLog().between(0, Long.MAX_VALUE)), Longs::fromByteArray);
        assertThat(numbers)
                .isEqualTo(LongStream.rangeClosed(last - numbers.size() + 1, last)
                        .boxed()
                        .toList());
        return last;
    }
}
