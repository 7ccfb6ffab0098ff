package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Maps;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.ProjectedRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A generation either completes an operation of the short path without waiting, or declines it. */
class WithoutWaitingTest {
    @Test
    void onlyASmallPartitionIsRead() {
        try (SimulatedStore heap = new SimulatedStore(MediumKind.DAX)) {
            PlainTable table = new PlainTable(heap.store(), new FakeClock());
            table.insert(1, IntStream.range(0, 100));
            table.insert(2, IntStream.range(0, 1000));
            table.insert(3, IntStream.of(0), ByteBuffer.allocate(1 << 20), Cell.NO_TTL);

            assertThat(table.generation().readSmall(PlainTable.key(0)).sizeBytes())
                    .isZero();
            assertThat(table.generation().readSmall(PlainTable.key(1)).sizeBytes())
                    .isGreaterThan(4000);
            assertThat(table.generation().readSmall(PlainTable.key(2))).isNull();
            assertThat(table.generation().readSmall(PlainTable.key(3))).isNull();
        }
    }

    @Test
    void aWidePartitionWhoseKeyFillsABlockIsProjected() {
        try (SimulatedStore heap = new SimulatedStore(MediumKind.DAX)) {
            Generation generation = heap.store().newGeneration(() -> PlainTable.METADATA);
            DecoratedKey key = PlainTable.METADATA.partitioner.decorateKey(ByteBuffer.allocate(5000));
            ColumnMetadata column = PlainTable.METADATA.regularColumns().getSimple(0);
            for (int row = 0; row < 20; row++) {
                Cell<?> cell = BufferCell.live(column, 1, ByteBuffer.allocate(1000));
                generation.put(PartitionUpdate.singleRowUpdate(
                        PlainTable.METADATA,
                        key,
                        BTreeRow.singleCellRow(PlainTable.METADATA.comparator.make(row), cell)));
            }
            ProjectedRows rows = new ProjectedRows(
                    generation.format().project(List.of(column)).orElseThrow(), new ByteBuffer[0], 0, 0);

            assertThat(generation.projectWide(key, Slices.ALL, 3, rows)).isTrue();
            assertThat(rows.count()).isEqualTo(3);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"DAX", "FILE"})
    void aWriteIsDeclinedIfItsShardIsBusyOrItWouldWaitForASync(MediumKind kind) {
        try (SimulatedStore heap = new SimulatedStore(kind)) {
            PlainTable table = new PlainTable(heap.store(), new FakeClock());
            Generation generation = table.generation();
            PartitionUpdate delete = PartitionUpdate.fullPartitionDelete(PlainTable.METADATA, PlainTable.key(1), 10, 1);
            assertThat(generation.tryPut(delete)).as("before the first write").isFalse();
            table.insert(1, IntStream.of(0));

            Shard shard = heap.store().heap().shard(generation.shardOf(Keys.partition(PlainTable.key(1))));
            shard.commit(
                    Priority.WRITE,
                    busy -> assertThat(CompletableFuture.supplyAsync(() -> generation.tryPut(delete)))
                            .succeedsWithin(Duration.ofMinutes(1))
                            .isEqualTo(false));
            assertThat(table.select(1)).hasSize(1);

            assertThat(generation.tryPut(delete)).isEqualTo(kind == MediumKind.DAX);
            assertThat(table.select(1)).hasSize(kind == MediumKind.DAX ? 0 : 1);
        }
    }

    @Test
    void inAWidePartitionOnlyRowsThatAreSmallAreWritten() {
        try (SimulatedStore heap = new SimulatedStore(MediumKind.DAX)) {
            PlainTable table = new PlainTable(heap.store(), new FakeClock());
            table.insert(1, IntStream.range(0, 1000));
            table.insert(1, IntStream.of(2000), ByteBuffer.allocate(1 << 20), Cell.NO_TTL);
            Generation generation = table.generation();

            assertThat(generation.tryPut(emptyValuesFor(5, 1500))).isTrue();
            assertThat(generation.tryPut(emptyValuesFor(6, 2000))).isFalse();
            assertThat(generation.tryPut(
                            PartitionUpdate.fullPartitionDelete(PlainTable.METADATA, PlainTable.key(1), 10, 1)))
                    .isFalse();

            assertThat(Maps.filterValues(table.select(1), value -> !value.hasRemaining()))
                    .containsOnlyKeys(5, 1500);
            heap.assertSound();
        }
    }

    @Test
    void aSmallUpdateThatWouldRewriteManyRowsIsDeclined() {
        try (SimulatedStore heap = new SimulatedStore(MediumKind.DAX)) {
            PlainTable table = new PlainTable(heap.store(), new FakeClock()).usingTimestamp(10);
            table.insert(1, IntStream.range(0, 20), ByteBuffer.allocate(10_000), Cell.NO_TTL);

            // The stored values are newer, so each row is rewritten at its full size.
            assertThat(table.generation().tryPut(emptyValuesFor(0, 1, 2))).isTrue();
            assertThat(table.generation()
                            .tryPut(emptyValuesFor(IntStream.range(0, 20).toArray())))
                    .isFalse();
            heap.assertSound();
        }
    }

    private static PartitionUpdate emptyValuesFor(int... rows) {
        TableMetadata table = PlainTable.METADATA;
        PartitionUpdate.Builder update =
                new PartitionUpdate.Builder(table, PlainTable.key(1), table.regularAndStaticColumns(), rows.length);
        for (int row : rows) {
            Cell<?> cell = BufferCell.live(table.regularColumns().getSimple(0), 9, ByteBuffer.allocate(0));
            update.add(BTreeRow.singleCellRow(table.comparator.make(row), cell));
        }
        return update.build();
    }

    @Test
    void aSmallCommitWaitsForAnotherOneButNotForEver() {
        try (SimulatedStore heap = new SimulatedStore(MediumKind.DAX)) {
            Shard shard = heap.store().heap().shard(0);
            Supplier<Boolean> smallCommit = () -> shard.tryCommit(Priority.WRITE, commit -> {});

            shard.tryCommit(
                    Priority.WRITE,
                    stalled -> assertThat(CompletableFuture.supplyAsync(smallCommit))
                            .succeedsWithin(Duration.ofMinutes(1))
                            .isEqualTo(false));

            // On a busy machine, the holder may not notice the waiter before the wait ends. So try several times.
            assertThat(IntStream.range(0, 200).anyMatch(attempt -> succeedsAfterWaiting(shard, smallCommit)))
                    .isTrue();
        }
    }

    /** Holds the shard's lock until another thread's commit either waits for the lock or has been declined. */
    private static boolean succeedsAfterWaiting(Shard shard, Supplier<Boolean> smallCommit) {
        CompletableFuture<Boolean> outcome = new CompletableFuture<>();
        Thread other = new Thread(() -> outcome.complete(smallCommit.get()));
        assertThat(shard.tryCommit(Priority.WRITE, commit -> {
                    other.start();
                    while (!outcome.isDone() && other.getState() != Thread.State.TIMED_WAITING) {
                        Thread.onSpinWait();
                    }
                }))
                .isTrue();
        return outcome.join();
    }
}
