package io.cassandrapmem.storage.partition;

import static io.cassandrapmem.storage.model.LargeCollections.ELEMENTS;
import static io.cassandrapmem.storage.model.LargeCollections.KEY;
import static io.cassandrapmem.storage.model.LargeCollections.ROWS;
import static io.cassandrapmem.storage.model.LargeCollections.STATIC_ROW;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.LargeCollections;
import io.cassandrapmem.storage.model.Lens;
import io.cassandrapmem.storage.model.LoadedBytes;
import io.cassandrapmem.storage.model.MarkerIndex;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.model.StockTable;
import io.cassandrapmem.storage.store.Generation;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.utils.CloseableIterator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A change to a large collection costs what it changes, and reads as it does in Cassandra's own memtable. */
class RowDeltasTest {
    private static final int STEPS = 200;

    @AutoClose
    private final SimulatedStore machine = new SimulatedStore(new SimulatedMedium(MediumKind.DAX).roomFor(4));

    private final FakeClock clock = new FakeClock();
    private final Random random = new Random(0);
    private final LargeCollections updates = new LargeCollections(random, clock);
    private final StockTable stock = new StockTable();
    private Generation generation = machine.store().newGeneration(() -> updates.table);
    private boolean isDamaged;

    @AfterEach
    void noBlockHasLeaked() {
        if (!isDamaged) {
            machine.assertSound();
        }
    }

    static LongStream seeds() {
        return Soak.seeds(2, 200);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void randomChangesReadAsOnStockThroughPurgesAndRestarts(long seed) {
        random.setSeed(seed);
        RandomRows filters = new RandomRows(random);
        boolean purges = seed % 2 == 0;
        int stepsWithDeltas = 0;
        for (int step = 1; step <= STEPS; step++) {
            clock.advance(random.nextInt(2));
            write(updates.any());
            stepsWithDeltas += deltaBytes() > 0 ? 1 : 0;
            if (purges && step % 7 == 0) {
                SimulatedStore.purge(generation, clock);
            }
            if (step % 100 == 0) {
                machine.loseAndRegainPower();
                generation = machine.store().generations().get(0);
                generation.useSchema(() -> updates.table);
            }
            assertAsStock(purges ? Lens.replica(clock) : Lens.RAW, filters.columnFilter(updates.table));
        }
        assertThat(stepsWithDeltas).isGreaterThan(STEPS / 4);
    }

    @ParameterizedTest
    @ValueSource(ints = {500, 4000})
    void theAverageCostOfAnElementDoesNotDependOnTheSizeOfItsCollection(int elements) {
        write(updates.fill(0, elements));
        int writes = elements / 2;
        int[] rewrites = {0};

        long loadedBytes = LoadedBytes.by(
                machine,
                () -> IntStream.range(0, writes).forEach(key -> {
                    rewrites[0] += write(updates.put(0, elements + key, Cell.NO_TTL)) ? 0 : 1;
                }));

        assertThat(loadedBytes / writes).isLessThan(12_000);
        assertThat(rewrites[0]).isBetween(2, 5);
        assertAsStock(Lens.RAW, ColumnFilter.all(updates.table));
    }

    @Test
    void deletingACollectionFreesItAtOnce() {
        write(updates.fill(0, ELEMENTS));
        clock.advance(1);
        write(updates.put(0, 0, Cell.NO_TTL));
        assertThat(deltaBytes()).isPositive();

        write(updates.deleteMap(0));

        assertThat(generation.sizeBytes()).isLessThan(1024);
    }

    @Test
    void inAFullHeapTheDeletionOfAnElementFreesItAtOnce() {
        write(updates.fill(0, ELEMENTS));
        clock.advance(1);
        write(updates.remove(0, 0));
        assertThat(deltaBytes()).isPositive();
        PlainTable filler = new PlainTable(machine.store(), clock);
        PlainTable.untilFull(k -> filler.insert(k, IntStream.of(0), ByteBuffer.allocate(100_000), Cell.NO_TTL));
        long sizeBytes = generation.sizeBytes();

        IntStream.range(1, 10).forEach(key -> write(updates.remove(0, key)));

        assertThat(deltaBytes()).isZero();
        assertThat(generation.sizeBytes()).isLessThan(sizeBytes);
        assertAsStock(Lens.RAW, ColumnFilter.all(updates.table));
    }

    @Test
    void aPurgeLeavesARowAloneIfItHasNothingToRemoveFromIt() {
        IntStream.range(0, ROWS).forEach(row -> write(updates.fill(row, ELEMENTS)));
        clock.advance(1);
        write(updates.put(0, 0, Cell.NO_TTL));
        long ofFirstRow = deltaBytes();
        write(updates.put(1, 0, 1));
        clock.advance(2);

        SimulatedStore.purge(generation, clock);

        assertThat(deltaBytes()).isPositive().isEqualTo(ofFirstRow);
    }

    @Test
    void aDeltaBreaksATieWithAnExpiredElementAsOnStock() {
        write(updates.fill(0, ELEMENTS));
        clock.advance(1);
        PartitionUpdate expiresLater = updates.put(0, 0, 1000);
        write(updates.put(0, 0, 3));
        write(updates.put(0, 1, 3));
        clock.advance(5);
        SimulatedStore.purge(generation, clock);
        assertThat(deltaBytes()).isZero();

        write(expiresLater);

        assertThat(deltaBytes()).isPositive();
        assertAsStock(Lens.replica(clock), ColumnFilter.all(updates.table));
    }

    @Test
    void aTableWithAnIndexRewritesTheRow() {
        write(updates.fill(0, ELEMENTS));
        write(updates.remove(0, 1));
        generation.indexes().beginBuild(new MarkerIndex(generation));

        assertThat(write(updates.remove(0, 2))).isFalse();

        assertThat(deltaBytes()).isZero();
        assertAsStock(Lens.RAW, ColumnFilter.all(updates.table));
    }

    @Test
    void aSalvageLeavesOutARowWhoseDeletionOfAnElementIsLost() {
        IntStream.range(STATIC_ROW, ROWS).forEach(row -> write(updates.fill(row, ELEMENTS)));
        Clustering<?> smallRow = updates.table.comparator.make(ROWS);
        Cell<?> cell = BufferCell.live(updates.table.regularColumns().getSimple(0), 1, ByteBuffer.allocate(1));
        write(PartitionUpdate.singleRowUpdate(updates.table, KEY, BTreeRow.singleCellRow(smallRow, cell)));
        write(updates.remove(0, 7));
        List<DecoratedKey> losses = new ArrayList<>();
        try (CloseableIterator<UnfilteredRowIterator> all = generation.salvage((key, cause) -> losses.add(key))) {
            Lens.RAW.assertSame("before the damage", all.next(), expected(ColumnFilter.all(updates.table)));
        }
        assertThat(losses).isEmpty();

        damageTheDelta();

        try (CloseableIterator<UnfilteredRowIterator> all = generation.salvage((key, cause) -> losses.add(key))) {
            List<Object> rows = new ArrayList<>();
            all.next().forEachRemaining(row -> rows.add(row.clustering()));
            assertThat(rows).contains(smallRow).doesNotContain(updates.table.comparator.make(0));
        }
        assertThat(losses).containsOnly(KEY);
    }

    private void damageTheDelta() {
        isDamaged = true;
        PartitionTree tree = Iterables.getOnlyElement(generation.trees());
        long[] lastLoaded = {0};
        try (Pin pin = tree.partitions.shard().pin()) {
            Entry partition = tree.partitions.get(pin, Keys.partition(KEY));
            machine.medium().observe(new SimulatedMedium.Observer() {
                @Override
                public void loaded(long address, int length) {
                    lastLoaded[0] = address + length - 1;
                }
            });
            assertThat(partition.subtree(2).cursor(pin, Scan.ASCENDING).next()).isNotNull();
        }
        machine.medium().flipBit(lastLoaded[0], 0);
    }

    /** Returns whether the merge was brief. */
    private boolean write(PartitionUpdate update) {
        stock.put(update);
        boolean isBrief = generation.tryPut(update);
        if (!isBrief) {
            generation.put(update);
        }
        return isBrief;
    }

    private long deltaBytes() {
        PartitionTree tree = Iterables.getOnlyElement(generation.trees());
        try (Pin pin = tree.partitions.shard().pin()) {
            Entry partition = tree.partitions.get(pin, Keys.partition(KEY));
            return partition == null || partition.subtreeCount() < 3
                    ? 0
                    : partition.subtree(2).sizeBytes();
        }
    }

    private void assertAsStock(Lens lens, ColumnFilter columns) {
        lens.assertSame(
                "the partition",
                generation.read(KEY, new ReadSelection(Slices.ALL, columns, false)),
                expected(columns));
    }

    private UnfilteredRowIterator expected(ColumnFilter columns) {
        return stock.partition(updates.table, KEY).unfilteredIterator(columns, Slices.ALL, false);
    }
}
