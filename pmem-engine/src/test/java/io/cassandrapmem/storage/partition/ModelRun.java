package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.model.Documents;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.Lens;
import io.cassandrapmem.storage.model.RandomUpdates;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.model.StockTable;
import io.cassandrapmem.storage.store.Generation;
import java.util.ArrayList;
import java.util.List;
import java.util.NavigableSet;
import java.util.Random;
import java.util.SplittableRandom;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.ImmutableBTreePartition;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;

/** Applies the same random operations to a generation and to a {@link StockTable}, and compares their answers. */
final class ModelRun implements AutoCloseable {
    final Random random;
    final FakeClock clock = new FakeClock();
    final RandomUpdates updates;
    final SimulatedStore machine;
    Generation generation;

    private final StockTable stock = new StockTable();
    /** Separate from {@link #random}, so that compression does not change a seed's updates. */
    private final Random compressionRandom;

    private final boolean compresses;

    ModelRun(long seed) {
        this(seed, false);
    }

    ModelRun(long seed, boolean isFlat) {
        random = new Random(new SplittableRandom(seed).nextLong());
        compressionRandom = new Random(seed);
        compresses = seed % 3 != 0;
        updates = new RandomUpdates(random, clock, 8, isFlat);
        machine = new SimulatedStore(seed % 4 == 0 ? MediumKind.FILE : MediumKind.DAX);
        generation = machine.store().newGeneration(updates::table);
    }

    /** Applies one random update to both sides, briefly if that is possible, and returns its partition key. */
    DecoratedKey write() {
        PartitionUpdate update = updates.update();
        if (!generation.tryPut(update)) {
            generation.put(update);
        }
        stock.put(update);
        if (compresses) {
            changeCompression();
        }
        return update.partitionKey();
    }

    /** Sometimes changes the dictionary, and sometimes continues the pass by a few commits. */
    private void changeCompression() {
        switch (compressionRandom.nextInt(24)) {
            case 0 -> generation.compression().switchTo(null);
            case 1, 2, 3 -> generation.compression().switchTo(Documents.anyDictionary(compressionRandom));
            case 4, 5, 6, 7, 8, 9 -> generation.compression().recompressSome(() -> compressionRandom.nextInt(12) > 0);
            default -> {}
        }
    }

    /** Returns a wide partition's runs, or none if the partition is absent or packed. */
    static List<Run> runsOf(Generation generation, DecoratedKey key) {
        List<Run> runs = new ArrayList<>();
        for (PartitionTree tree : generation.trees()) {
            try (Pin pin = tree.partitions.shard().pin()) {
                Entry partition = tree.partitions.get(pin, Keys.partition(key));
                if (partition != null && partition.subtreeCount() > 0) {
                    Cursor cursor = partition.subtree(0).cursor(pin, Scan.ASCENDING);
                    for (Entry run = cursor.next(0); run != null; run = cursor.next(0)) {
                        runs.add(new Run(run));
                    }
                }
            }
        }
        return runs;
    }

    void alter() {
        updates.alter();
        generation.schemaChanged();
    }

    void restart() {
        long partitions = generation.partitionCount();
        long sizeBytes = generation.sizeBytes();
        machine.loseAndRegainPower();
        generation = Iterables.getOnlyElement(machine.store().generations());
        generation.useSchema(updates::table);
        assertThat(generation.partitionCount()).isEqualTo(partitions);
        assertThat(generation.sizeBytes()).isEqualTo(sizeBytes);
    }

    static boolean isWide(Generation generation, DecoratedKey key) {
        for (PartitionTree tree : generation.trees()) {
            byte[] value = tree.partitions.get(Keys.partition(key));
            if (value != null) {
                return PartitionHeader.read(new Input(value, 0, value.length)).wide;
            }
        }
        return false;
    }

    void compareSlices(DecoratedKey key, Lens lens, ColumnFilter columns) {
        Slices slices = updates.slices();
        // The digest of a read without slices includes the names of purged static cells, so a compaction changes that
        // digest in unmodified Cassandra too. Compare such reads only with the raw lens.
        while (slices.isEmpty() && !lens.equals(Lens.RAW)) {
            slices = updates.slices();
        }
        boolean reversed = random.nextBoolean();
        lens.assertSame(
                slices.size() + " slices, reversed " + reversed,
                generation.read(key, new ReadSelection(slices, columns, reversed)),
                expected(key).unfilteredIterator(columns, slices, reversed));
    }

    /** Scans a random range, and reads a random set of clusterings from each partition found. */
    void compareScan(Lens lens) {
        PartitionPosition from = updates.position();
        PartitionPosition to = updates.position();
        boolean fromInclusive = random.nextBoolean();
        boolean toInclusive = random.nextBoolean();
        List<StoredPartition> found =
                Lists.newArrayList(generation.scan(new KeyRange(from, fromInclusive, to, toInclusive)));
        assertThat(Lists.transform(found, StoredPartition::partitionKey))
                .isEqualTo(stock.keys().stream()
                        .filter(key -> key.compareTo(from) >= (fromInclusive ? 0 : 1))
                        .filter(key -> to.isMinimum() || key.compareTo(to) <= (toInclusive ? 0 : -1))
                        .filter(generation::contains)
                        .toList());
        for (StoredPartition partition : found) {
            boolean reversed = random.nextBoolean();
            ColumnFilter columns = updates.columnFilter();
            NavigableSet<Clustering<?>> names = updates.names(reversed);
            lens.assertSame(
                    "names, reversed " + reversed,
                    partition.unfilteredIterator(columns, names, reversed),
                    expected(partition.partitionKey()).unfilteredIterator(columns, names, reversed));
        }
    }

    void compareAll(Lens lens) {
        ColumnFilter columns = ColumnFilter.all(updates.table());
        for (DecoratedKey key : updates.keys()) {
            lens.assertSame(
                    "a whole partition",
                    generation.read(key, new ReadSelection(Slices.ALL, columns, false)),
                    expected(key).unfilteredIterator(columns, Slices.ALL, false));
        }
    }

    void checkCounters() {
        machine.assertSound();
        List<StoredPartition> all = Lists.newArrayList(generation.scan(KeyRange.ALL));
        assertThat(generation.partitionCount()).isEqualTo(all.size());
        assertThat(generation.rawBytes() - generation.sizeBytes())
                .isEqualTo(all.stream()
                        .mapToLong(partition -> partition.rawBytes() - partition.sizeBytes())
                        .sum());
        for (StoredPartition partition : all) {
            if (isWide(generation, partition.partitionKey())) {
                assertThat(partition.rawBytes() - partition.sizeBytes())
                        .isEqualTo(runsOf(generation, partition.partitionKey()).stream()
                                .mapToLong(Run::savedBytes)
                                .sum());
            }
            try (UnfilteredRowIterator rows = partition.unfilteredIterator()) {
                ImmutableBTreePartition whole = ImmutableBTreePartition.create(rows);
                checkMinima(whole.staticRow());
                whole.forEach(this::checkMinima);
                checkMinima(whole.partitionLevelDeletion());
                whole.deletionInfo().rangeIterator(false).forEachRemaining(range -> checkMinima(range.deletionTime()));
            }
        }
    }

    private void checkMinima(Row row) {
        checkMinima(row.deletion().time());
        if (!row.primaryKeyLivenessInfo().isEmpty()) {
            checkMinima(
                    row.primaryKeyLivenessInfo().timestamp(),
                    row.primaryKeyLivenessInfo().localExpirationTime());
        }
        row.cells().forEach(cell -> checkMinima(cell.timestamp(), cell.localDeletionTime()));
    }

    private void checkMinima(DeletionTime deletion) {
        if (!deletion.isLive()) {
            checkMinima(deletion.markedForDeleteAt(), deletion.localDeletionTime());
        }
    }

    private void checkMinima(long timestamp, long deletionSecond) {
        assertThat(generation.minTimestamp()).isLessThanOrEqualTo(timestamp);
        assertThat(generation.minDeletionSecond()).isLessThanOrEqualTo(deletionSecond);
    }

    Partition expected(DecoratedKey key) {
        return stock.partition(updates.table(), key);
    }

    @Override
    public void close() {
        machine.close();
    }
}
