package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.LoadedBytes;
import io.cassandrapmem.storage.model.MarkerIndex;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.store.CommitBatch;
import io.cassandrapmem.storage.store.Generation;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableMetadata;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A large value is read only by an operation that needs it, and no commit reads many large values. Costs are counted in
 * bytes read from the heap.
 */
class LargeValuesTest {
    private static final int VALUE_BYTES = 600_000;
    private static final int COUNT = 8;

    private final FakeClock clock = new FakeClock();
    private SimulatedStore machine = new SimulatedStore(MediumKind.DAX);
    private PlainTable table = new PlainTable(machine.store(), clock);

    /** How a partition of one large row is stored. */
    enum Form {
        AS_WRITTEN,
        /** Packed into the partition's entry despite its size, as format 1 did. */
        PACKED
    }

    @AfterEach
    void theHeapIsSound() {
        machine.assertSound();
        machine.close();
    }

    @ParameterizedTest
    @EnumSource(Form.class)
    void aScanReadsOnlyTheValuesOfTheRowsThatItIsAskedFor(Form form) {
        IntStream.range(0, COUNT).forEach(partition -> store(form, partition));
        LoadedBytes loaded = LoadedBytes.on(machine);

        List<StoredPartition> found = Lists.newArrayList(table.generation().scan(KeyRange.ALL));
        for (StoredPartition partition : found) {
            assertThat(partition.sizeBytes()).isBetween((long) VALUE_BYTES, VALUE_BYTES * 11L / 10);
            assertThat(partition.isRepaired()).isFalse();
            assertThat(partition.partitionLevelDeletion().isLive()).isTrue();
            // Cassandra's merging iterators read the static row and the deletion even of partitions that they never
            // return.
            try (UnfilteredRowIterator rows = clientRead(partition)) {
                assertThat(rows.staticRow().isEmpty()).isTrue();
                assertThat(rows.partitionLevelDeletion().isLive()).isTrue();
            }
        }
        assertThat(found).hasSize(COUNT);
        assertThat(loaded.take()).isLessThan(VALUE_BYTES / 2);

        assertThat(table.values(clientRead(found.get(0)))).isEqualTo(Map.of(0, value(0)));
        assertThat(loaded.take()).isBetween((long) VALUE_BYTES, VALUE_BYTES * 11L / 10);
    }

    @ParameterizedTest
    @EnumSource(Form.class)
    void aPartitionThatChangesAfterItWasFoundIsReadAsItIsThen(Form form) {
        store(form, 0);
        StoredPartition found = table.generation().scan(KeyRange.ALL).next();
        UnfilteredRowIterator openedBefore = clientRead(found);

        table.insert(0, IntStream.of(0), ByteBuffer.allocate(3), Cell.NO_TTL);
        assertThat(table.values(clientRead(found))).isEqualTo(Map.of(0, ByteBuffer.allocate(3)));

        inBatch(batch -> batch.erase(found));
        assertThat(table.values(clientRead(found))).isEmpty();

        machine.collectGarbage();
        for (int version = 1; version < 4; version++) {
            table.insert(0, IntStream.of(0), value(version), Cell.NO_TTL);
            machine.store().heap().tidy();
        }
        assertThat(table.values(openedBefore)).isEqualTo(Map.of(0, value(0)));
    }

    @Test
    void aSliceDoesNotReadTheRowBeyondIt() {
        storeLargeRows(0, 2);
        table.insert(0, IntStream.of(-1, 2));

        assertThat(LoadedBytes.by(machine, () -> {
                    assertThat(table.select(0, PlainTable.slice(-1, -1), false)).containsOnlyKeys(-1);
                    assertThat(table.select(0, PlainTable.slice(2, 2), true)).containsOnlyKeys(2);
                }))
                .isLessThan(VALUE_BYTES / 4);
    }

    @Test
    void aClusteringDoesNotKeepTheValueOfItsRowInMemory() {
        storeLargeRows(0, 1);

        try (UnfilteredRowIterator rows = table.read(0, Slice.ALL, false)) {
            assertThat(rows.next().clustering().bufferAt(0).array().length).isLessThan(100);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, COUNT})
    void deletingRangesAndPartitionsReadsNoValuesAndThePurgeFreesThem(int rows) {
        IntStream.range(0, 3).forEach(partition -> storeLargeRows(partition, rows));
        table.usingTimestamp(1000).insert(2, IntStream.of(-1));

        assertThat(LoadedBytes.by(machine, () -> {
                    table.usingTimestamp(500).deleteRange(0, 0, rows);
                    table.deletePartition(1);
                    table.deletePartition(2);
                }))
                .isLessThan(VALUE_BYTES / 4);

        assertThat(List.of(table.select(0), table.select(1))).allMatch(Map::isEmpty);
        assertThat(table.select(2)).containsOnlyKeys(-1);
        SimulatedStore.purge(table.generation(), clock);
        assertThat(table.generation().sizeBytes()).isLessThan(1024);
    }

    @Test
    void aPartitionDeletionHidesALargeStaticRowWithoutReadingIt() {
        TableMetadata schema = RandomRows.newTable()
                .addClusteringColumn("ck", Int32Type.instance)
                .addStaticColumn("s", BytesType.instance)
                .build();
        Generation generation = machine.store().newGeneration(() -> schema);
        MarkerIndex.attach(generation);
        Cell<?> cell = BufferCell.live(schema.staticColumns().getSimple(0), 1, value(0));
        generation.put(PartitionUpdate.singleRowUpdate(
                schema, PlainTable.key(0), BTreeRow.singleCellRow(Clustering.STATIC_CLUSTERING, cell)));
        PartitionUpdate deletion = PartitionUpdate.fullPartitionDelete(schema, PlainTable.key(0), 2, clock.nowSecond());

        assertThat(LoadedBytes.by(machine, () -> generation.put(deletion))).isLessThan(VALUE_BYTES / 4);

        try (UnfilteredRowIterator rows = generation.scan(KeyRange.ALL).next().unfilteredIterator()) {
            assertThat(rows.staticRow().isEmpty()).isTrue();
        }
        SimulatedStore.purge(generation, clock);
        assertThat(generation.sizeBytes()).isLessThan(1024);
    }

    @Test
    void deletingAPartitionOfAnIndexedTableReadsNoValues() {
        MarkerIndex.attach(table.generation());
        storeLargeRows(0, COUNT);

        assertThat(LoadedBytes.by(machine, () -> table.deletePartition(0))).isLessThan(VALUE_BYTES / 4);

        assertThat(table.select(0)).isEmpty();
    }

    @Test
    void eachCommitOfAPurgeReadsOneLargeRow() {
        storeLargeRows(0, COUNT);
        StoredPartition found = table.generation().scan(KeyRange.ALL).next();
        LoadedBytes loaded = LoadedBytes.on(machine);
        List<Long> commits = new ArrayList<>();

        inBatch(batch -> batch.purge(found, clock, () -> commits.add(loaded.take())));

        assertThat(commits).hasSizeGreaterThanOrEqualTo(COUNT).allMatch(bytes -> bytes < VALUE_BYTES * 3L / 2);
    }

    @Test
    void eachCommitOfABackfillOrAnEraseHoldsOneLargeRow() {
        storeLargeRows(0, COUNT);
        StoredPartition found = table.generation().scan(KeyRange.ALL).next();
        LoadedBytes loaded = LoadedBytes.on(machine);
        List<Long> loadedBeforeEachRow = new ArrayList<>();
        long slot = table.generation().indexes().beginBuild((partition, row, entries) -> {
            loadedBeforeEachRow.add(loaded.take());
            entries.accept(Keys.clustering(PlainTable.METADATA.comparator, row.clustering()), new byte[0]);
        });

        inBatch(batch -> batch.backfill(found, slot));
        table.generation().indexes().finishBuild("rows", slot);
        assertThat(table.generation().indexes().count("rows")).isEqualTo(COUNT);
        inBatch(batch -> batch.erase(found));
        assertThat(table.generation().indexes().count("rows")).isZero();

        // An erase reads a row, and then reads its blocks again to free them.
        assertThat(loadedBeforeEachRow).hasSize(2 * COUNT).allMatch(bytes -> bytes < VALUE_BYTES * 5L / 2);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void eachCommitOfADefragmentationReadsFewLargeRows(boolean inOnePartition) {
        if (inOnePartition) {
            storeLargeRows(0, 2 * COUNT);
        } else {
            IntStream.range(0, 2 * COUNT).forEach(partition -> store(Form.PACKED, partition));
        }
        LoadedBytes loaded = LoadedBytes.on(machine);
        List<Long> commits = new ArrayList<>();

        for (int shard = 0; shard < machine.store().heap().shardCount(); shard++) {
            machine.store().forest().defragment(shard, 0, () -> commits.add(loaded.take()));
        }

        // Defragmentation reads a row three times: to decide whether it must move, to copy it, and to free it.
        assertThat(commits).hasSizeGreaterThan(COUNT).allMatch(bytes -> bytes < VALUE_BYTES * 4L);
    }

    @Test
    void aBatchOnAFileDoesNotKeepManyLargeUpdatesWaitingForASync() {
        machine.close();
        machine = new SimulatedStore(MediumKind.FILE);
        table = new PlainTable(machine.store(), clock);
        IntStream.range(0, COUNT).forEach(partition -> table.insert(partition, IntStream.of(0)));

        inBatch(batch -> {
            for (int partition = COUNT; partition < 2 * COUNT; partition++) {
                batch.put(
                        PartitionUpdate.singleRowUpdate(PlainTable.METADATA, PlainTable.key(partition), largeRow()),
                        false);
            }
            // Readers see a commit only when it is durable.
            assertThat(table.generation().partitionCount()).isGreaterThanOrEqualTo(2 * COUNT - 4);
        });
    }

    private void inBatch(Consumer<CommitBatch> work) {
        try (CommitBatch batch = new CommitBatch(table.generation())) {
            work.accept(batch);
        }
    }

    private static UnfilteredRowIterator clientRead(StoredPartition partition) {
        return partition.unfilteredIterator(ColumnFilter.all(PlainTable.METADATA), Slices.ALL, false);
    }

    private void storeLargeRows(int partition, int rows) {
        IntStream.range(0, rows).forEach(row -> table.insert(partition, IntStream.of(row), value(row), Cell.NO_TTL));
    }

    private void store(Form form, int partition) {
        if (form == Form.AS_WRITTEN) {
            storeLargeRows(partition, 1);
            return;
        }
        table.insert(partition, IntStream.of(0));
        Generation generation = table.generation();
        byte[] key = Keys.partition(PlainTable.key(partition));
        PartitionHeader header = new PartitionHeader();
        header.round = RepairRounds.FIRST_ROUND;
        PackedContent content = new PackedContent(generation.format());
        content.put(largeRow());
        Output out = new Output();
        header.write(out);
        content.write(out);
        PartitionTree tree = Iterables.find(generation.trees(), candidate -> candidate.contains(key));
        tree.partitions.shard().commit(Priority.WRITE, commit -> tree.partitions.put(commit, key, out.toByteArray()));
    }

    private static Row largeRow() {
        return BTreeRow.singleCellRow(
                PlainTable.METADATA.comparator.make(0),
                BufferCell.live(PlainTable.METADATA.regularColumns().getSimple(0), 1, value(0)));
    }

    private static ByteBuffer value(int number) {
        return ByteBuffer.allocate(VALUE_BYTES).putInt(VALUE_BYTES - Integer.BYTES, number);
    }
}
