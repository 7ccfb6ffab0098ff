package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** A heap that has reached its size, or whose file system has no room, can be emptied and used again. */
class FullHeapTest {
    private static final int MIB = 1 << 20;

    private final FakeClock clock = new FakeClock();
    private Store store;

    enum Limit {
        SIZE("it has reached its size"),
        FILE_SYSTEM("its file system has no room");

        private final String reason;

        Limit(String reason) {
            this.reason = reason;
        }
    }

    enum Removal {
        DELETE,
        EXPIRY,
        TRUNCATE
    }

    @AfterEach
    void theHeapIsSound() {
        assertThat(Check.findings(store.forest())).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"MEMORY, SIZE", "MEMORY, FILE_SYSTEM", "FILE, SIZE", "FILE, FILE_SYSTEM"})
    void itRefusesWritesButDeletesTruncatesAndDropsAndThenTakesWritesAgain(MediumKind kind, Limit limit) {
        SimulatedMedium medium = new SimulatedMedium(kind);
        open(limit == Limit.SIZE ? medium : medium.roomFor(3), limit == Limit.SIZE ? 32 : 512);
        PlainTable other = new PlainTable(store, clock);
        IntStream.range(0, 100).forEach(partition -> insert(other, partition, 20_000, Cell.NO_TTL));
        PlainTable table = new PlainTable(store, clock);
        int rows = fill(table, 0, 3000, Cell.NO_TTL);
        long usedBytes = store.heap().usedBytes();

        assertThatThrownBy(() -> insert(table, 0, MIB, Cell.NO_TTL))
                .isInstanceOf(HeapFullException.class)
                .hasMessageContainingAll("blocks take " + usedBytes, limit.reason);
        assertThat(store.heap().usedBytes()).isEqualTo(usedBytes);
        assertThat(table.select(0).get(0).remaining()).isEqualTo(3000);

        IntStream.range(0, rows / 2).forEach(partition -> table.deletePartition(2 * partition));
        assertThat(table.select(0)).isEmpty();
        // The tombstones occupy pages of the reserve, and the space that they freed is only gaps in other pages.
        defragment();
        int more = fill(table, rows, 3000, Cell.NO_TTL);
        assertThat(more).isGreaterThan(rows / 4);

        drop(other);
        assertThat(fill(table, rows + more, 3000, Cell.NO_TTL)).isGreaterThan(400);

        drop(table);
        assertThat(fill(new PlainTable(store, clock), 0, 3000, Cell.NO_TTL)).isGreaterThan(rows);
    }

    @ParameterizedTest
    @EnumSource
    void theSpaceOfSmallRowsServesLargeOnes(Removal removal) {
        int extents = Soak.count(4, 32);
        open(new SimulatedMedium(MediumKind.MEMORY).roomFor(extents), 128);
        int inFreshHeap = fill(new PlainTable(store, clock), 0, MIB, Cell.NO_TTL);
        open(new SimulatedMedium(MediumKind.MEMORY).roomFor(extents), 128);
        PlainTable small = new PlainTable(store, clock);
        int rows = fill(small, 0, 100, removal == Removal.EXPIRY ? 10 : Cell.NO_TTL);

        switch (removal) {
            case DELETE -> deleteInRandomOrder(small, rows);
            case EXPIRY -> maintain(small);
            case TRUNCATE -> drop(small);
        }

        assertThat(small.generation().partitionCount()).isZero();
        assertThat(fill(new PlainTable(store, clock), 0, MIB, Cell.NO_TTL))
                .isGreaterThanOrEqualTo((int) Math.ceil(0.9 * inFreshHeap));
    }

    /** The large row is first in the purge queue, and purging it needs room for a second copy of the row. */
    @Test
    void aRowLargerThanTheReserveDoesNotHoldUpThePurgeOfOthers() {
        open(new SimulatedMedium(MediumKind.MEMORY), 32);
        PlainTable table = new PlainTable(store, clock);
        // An older deletion of the row, which the purge can remove only by storing the row again.
        Row deleted = BTreeRow.emptyDeletedRow(
                PlainTable.METADATA.comparator.make(0), Row.Deletion.regular(DeletionTime.build(0, clock.nowSecond())));
        insert(table, -1, 1, 5);
        table.generation().put(PartitionUpdate.singleRowUpdate(PlainTable.METADATA, PlainTable.key(-1), deleted));
        insert(table, -1, 4 * MIB, Cell.NO_TTL);
        fill(table, 0, 3000, 10);
        clock.advance(2 * FakeClock.GRACE_SECONDS);
        List<RuntimeException> failures = new ArrayList<>();

        table.generation().trees().stream()
                .sorted(Comparator.comparing(tree -> !tree.contains(Keys.partition(PlainTable.key(-1)))))
                .forEach(tree -> tree.purge(clock, Integer.MAX_VALUE, () -> true, failures::add));

        assertThat(table.generation().partitionCount()).isOne();
        assertThat(failures).singleElement().isInstanceOf(HeapFullException.class);
        assertThat(table.select(-1).get(0).remaining()).isEqualTo(4 * MIB);
    }

    @Test
    void countersEqualAWalkAfterWritingUnderTombstonesAgainAndAgain() {
        open(new SimulatedMedium(MediumKind.MEMORY), 32);
        PlainTable table = new PlainTable(store, clock);
        table.insert(0, IntStream.range(0, 3));
        table.insert(1, IntStream.range(0, 500));
        table.usingTimestamp(1000).deleteRange(0, 1, 400);
        table.deleteRange(1, 1, 400);

        for (int write = 0; write < 900; write++) {
            table.usingTimestamp(write)
                    .insert(write % 2, IntStream.of(1 + write % 400), ByteBuffer.allocate(write), Cell.NO_TTL);
            if (write % 100 == 0) {
                theHeapIsSound();
            }
        }

        assertThat(table.generation().partitionCount()).isEqualTo(2);
        assertThat(table.select(0)).containsOnlyKeys(0);
        assertThat(table.select(1)).hasSize(100);
    }

    @Test
    void twoHundredTablesTakeLittleOfA64MibHeap() {
        SimulatedMedium medium = new SimulatedMedium(MediumKind.FILE);
        open(medium, 64);
        for (int number = 0; number < 200; number++) {
            TableMetadata metadata = PlainTable.METADATA
                    .unbuild()
                    .id(TableId.fromUUID(new UUID(0, number)))
                    .build();
            insert(new PlainTable(store.newGeneration(() -> metadata), clock), number, 100, Cell.NO_TTL);
        }

        open(medium.crash(Fault.DROP, new Random(1)), 64);

        assertThat(store.generations())
                .hasSize(200)
                .allSatisfy(generation -> assertThat(new PlainTable(generation, clock)
                                .select((int) generation.tableId().asUUID().getLeastSignificantBits()))
                        .containsOnlyKeys(0));
        assertThat(store.heap().usableBytes() - store.heap().freeBytes()).isLessThan(2 * MIB);
    }

    /**
     * Deletes in random order, so that no page becomes empty without defragmentation. When the reserve runs out,
     * maintenance must restore it.
     */
    private void deleteInRandomOrder(PlainTable table, int rows) {
        List<Integer> partitions = IntStream.range(0, rows).boxed().collect(Collectors.toList());
        Collections.shuffle(partitions, new Random(1));
        for (int partition : partitions) {
            try {
                table.deletePartition(partition);
            } catch (HeapFullException e) {
                maintain(table);
                table.deletePartition(partition);
            }
        }
        maintain(table);
    }

    private void maintain(PlainTable table) {
        clock.advance(2 * FakeClock.GRACE_SECONDS);
        SimulatedStore.purge(table.generation(), clock);
        defragment();
    }

    private void defragment() {
        IntStream.range(0, store.heap().shardCount())
                .forEach(shard -> store.forest().defragment(shard, 1, () -> true));
    }

    private void drop(PlainTable table) {
        table.generation().retire();
        table.generation().discard();
        SimulatedStore.collectGarbage(store);
    }

    private static int fill(PlainTable table, int first, int valueBytes, int ttl) {
        return PlainTable.untilFull(row -> insert(table, first + row, valueBytes, ttl));
    }

    private static void insert(PlainTable table, int partition, int valueBytes, int ttl) {
        table.insert(partition, IntStream.of(0), ByteBuffer.allocate(valueBytes), ttl);
    }

    /** Opens a store with the default number of shards and log size for a heap of this size. */
    private void open(SimulatedMedium medium, long sizeMib) {
        RandomRows.initializeCassandra();
        HeapOptions options = new HeapOptions(sizeMib * MIB)
                .withoutThreads()
                .durability(medium.kind() == MediumKind.MEMORY ? Durability.PROCESS : Durability.POWER);
        store = Store.open(Heap.open(medium, options), occupied -> {});
    }
}
