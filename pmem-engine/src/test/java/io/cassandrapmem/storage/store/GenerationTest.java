package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.Meter;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.context.CounterContext;
import org.apache.cassandra.db.marshal.CounterColumnType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.CounterId;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GenerationTest {
    private final FakeClock clock = new FakeClock();
    private final SimulatedStore machine = new SimulatedStore(MediumKind.DAX);
    private final PlainTable table = new PlainTable(machine.store(), clock);
    private final Generation generation = table.generation();

    @AfterEach
    void theHeapIsSound() {
        machine.assertSound();
        machine.close();
    }

    @Test
    void isRecordedByItsFirstWriteAndNotBefore() {
        assertThat(machine.store().generations()).isEmpty();
        assertThat(machine.store().heap().usedBytes()).isZero();

        table.usingTimestamp(-5).insert(0, IntStream.of(1));
        Generation reopened = onlyGenerationAfterRestart();

        assertThat(machine.occupancy()).containsExactly(false, true, true);
        assertThat(reopened.number()).isEqualTo(generation.number());
        assertThat(reopened.tableId()).isEqualTo(PlainTable.METADATA.id);
        assertThat(reopened.minTimestamp()).isBetween(-(1L << 16), -5L);
        assertThat(reopened.minDeletionSecond()).isEqualTo(Cell.NO_DELETION_TIME);
        assertThat(new PlainTable(reopened, clock).select(0)).containsOnlyKeys(1);
    }

    @ParameterizedTest
    @ValueSource(longs = {Long.MIN_VALUE + 1, -1, 0, 65_535, Long.MAX_VALUE})
    void itsMinimumTimestampIsALowerBoundAfterARestart(long timestamp) {
        table.usingTimestamp(timestamp).insert(0, IntStream.of(1));

        assertThat(timestamp - onlyGenerationAfterRestart().minTimestamp()).isBetween(0L, 65_535L);
    }

    @Test
    void onceRetiredItServesReadsAndRefusesWrites() {
        table.insert(0, IntStream.of(1));

        generation.retire();

        assertThat(machine.occupancy()).endsWith(true, false);
        assertThat(table.select(0)).containsOnlyKeys(1);
        assertThatThrownBy(() -> table.insert(0, IntStream.of(2))).hasMessageContaining("ks.t was dropped");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRetiredOneStaysGoneAndItsSpaceComesBack(boolean discarded) {
        IntStream.range(0, 50).forEach(partition -> table.insert(partition, IntStream.range(0, 8 * partition)));
        generation.retire();
        if (discarded) {
            generation.discard();
        }

        machine.loseAndRegainPower();
        machine.collectGarbage();

        assertThat(machine.store().generations()).isEmpty();
        assertThat(machine.store().heap().usedBytes()).isLessThan(1024);
        PlainTable successor = new PlainTable(machine.store(), clock);
        successor.insert(1, IntStream.of(100));
        assertThat(successor.select(1)).containsOnlyKeys(100);
        assertThat(successor.generation().partitionCount()).isOne();
    }

    @Test
    void theSpaceOfAFailedDiscardComesBackWithoutARestart() {
        IntStream.range(0, 50).forEach(partition -> table.insert(partition, IntStream.range(0, 8 * partition)));
        generation.retire();

        // Dropping a tree needs a commit, and commits do not nest.
        assertThatThrownBy(() -> machine.store().heap().shard(0).commit(Priority.WRITE, commit -> generation.discard()))
                .hasMessageContaining("do not nest");
        machine.store().retryDrops();
        machine.collectGarbage();

        assertThat(machine.store().heap().usedBytes()).isLessThan(1024);
    }

    @Test
    void aLiveOneCannotBeDiscarded() {
        table.insert(0, IntStream.of(1));

        assertThatThrownBy(generation::discard).hasMessageContaining("still live");
        assertThat(table.select(0)).containsOnlyKeys(1);
    }

    @Test
    void aReadOfADiscardedOneFailsRatherThanAnswerNothing() {
        IntStream.range(0, 50).forEach(partition -> table.insert(partition, IntStream.of(1)));
        Iterator<StoredPartition> scan = generation.scan(KeyRange.ALL);
        scan.next();

        generation.retire();
        generation.discard();

        assertThatThrownBy(() -> Iterators.size(scan)).hasMessageContaining("left the heap");
        assertThatThrownBy(() -> table.select(0)).hasMessageContaining("left the heap");
    }

    @Test
    void severalOfOneTableComeBackOldestFirstAndApart() {
        PlainTable second = new PlainTable(machine.store(), clock);
        PlainTable third = new PlainTable(machine.store(), clock);
        third.insert(0, IntStream.of(3));
        second.insert(0, IntStream.of(2));
        table.insert(0, IntStream.of(1));
        second.generation().retire();

        machine.loseAndRegainPower();

        assertThat(machine.store().generations())
                .map(reopened -> new PlainTable(reopened, clock).select(0).keySet())
                .containsExactly(Set.of(1), Set.of(3));
        assertThat(new PlainTable(machine.store(), clock).generation().number())
                .isGreaterThan(third.generation().number());
    }

    @Test
    void anOrphanStaysOneThroughSchemaChangesAndRestarts() {
        table.insert(0, IntStream.of(1));
        generation.markOrphan();
        generation.useSchema(() -> PlainTable.METADATA
                .unbuild()
                .addRegularColumn("added", Int32Type.instance)
                .build());
        generation.schemaChanged();

        Generation reopened = onlyGenerationAfterRestart();

        assertThat(reopened.isOrphan()).isTrue();
        assertThat(reopened.description().cql()).contains("added int");
        assertThat(new PlainTable(reopened, clock).select(0)).containsOnlyKeys(1);
    }

    @Test
    void inspectingWritesNothing() {
        table.insert(0, IntStream.of(1));
        SimulatedMedium image = machine.medium().crash(Fault.DROP, new Random(0));
        List<HeapException> damage = new ArrayList<>();

        try (Heap heap = Heap.inspect(image, damage::add)) {
            Meter meter = Meter.on(image);
            Generation found = Store.inspect(heap, damage::add).generations().get(0);
            assertThat(new PlainTable(found, clock).select(0)).containsOnlyKeys(1);
            assertThat(meter.flushes()).isZero();
        }

        assertThat(damage).isEmpty();
    }

    @Test
    void aWriteThatDoesNotFitChangesNothingAndADeleteStillFits() {
        machine.medium().roomFor(machine.medium().extents() + 1);
        ByteBuffer value = ByteBuffer.allocate(50_000);
        AtomicInteger written = new AtomicInteger();

        assertThatThrownBy(() -> IntStream.range(0, 100_000).forEach(pair -> {
                    table.insert(0, IntStream.of(2 * pair, 2 * pair + 1), value, Cell.NO_TTL);
                    written.addAndGet(2);
                }))
                .isInstanceOf(HeapFullException.class);

        assertThat(table.select(0)).hasSize(written.get());
        table.deletePartition(0);
        machine.collectGarbage();
        table.insert(0, IntStream.of(1, 2), value, Cell.NO_TTL);
        assertThat(table.select(0)).containsOnlyKeys(1, 2);
    }

    @Test
    void countersAddUpTheShardsOfTheirOwners() {
        TableMetadata counters = RandomRows.newTable()
                .isCounter(true)
                .addRegularColumn("n", CounterColumnType.instance)
                .build();
        ColumnMetadata column = counters.regularColumns().getSimple(0);
        Generation counting = machine.store().newGeneration(() -> counters);
        int[][] ownerClockAndCount = {{1, 1, 5}, {2, 1, 30}, {1, 3, 7}, {1, 2, 6}};
        for (int[] shard : ownerClockAndCount) {
            ByteBuffer context =
                    CounterContext.instance().createGlobal(CounterId.fromInt(shard[0]), shard[1], shard[2]);
            Row row = BTreeRow.singleCellRow(Clustering.EMPTY, BufferCell.live(column, shard[1], context));
            counting.put(PartitionUpdate.singleRowUpdate(counters, PlainTable.key(0), row));
        }

        Row row = counting.scan(KeyRange.ALL).next().getRow(Clustering.EMPTY);

        assertThat(CounterContext.instance().total(row.getCell(column))).isEqualTo(37);
    }

    private Generation onlyGenerationAfterRestart() {
        machine.loseAndRegainPower();
        return Iterables.getOnlyElement(machine.store().generations());
    }
}
