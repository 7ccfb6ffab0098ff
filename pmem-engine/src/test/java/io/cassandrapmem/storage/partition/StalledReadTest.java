package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.nio.ByteBuffer;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** A reader of a wide partition stops for longer than a lease lasts, while the partition is rewritten. */
class StalledReadTest {
    private static final int ROWS = 1000;
    private static final ColumnFilter COLUMNS = ColumnFilter.all(PlainTable.METADATA);

    private final SimulatedStore machine = new SimulatedStore(MediumKind.DAX);
    private final Heap heap = machine.store().heap();
    private final PlainTable table = new PlainTable(machine.store(), new FakeClock());

    @BeforeEach
    void load() {
        write(0);
    }

    @AfterEach
    void theHeapIsSound() {
        machine.assertSound();
        machine.close();
    }

    static Stream<Named<Function<StoredPartition, UnfilteredRowIterator>>> backgroundReads() {
        return Stream.of(
                Named.of("a spill", StoredPartition::unfilteredIterator),
                Named.of("a stream", partition -> partition.read(new ReadSelection(Slices.ALL, COLUMNS, false))));
    }

    static Stream<Named<Function<PlainTable, UnfilteredRowIterator>>> clientReads() {
        return Stream.of(
                Named.of("of one partition", table -> table.read(0, Slice.ALL, false)),
                Named.of("in a scan", table -> found(table).unfilteredIterator(COLUMNS, Slices.ALL, false)));
    }

    @ParameterizedTest
    @MethodSource("backgroundReads")
    void aBackgroundReadKeepsItsVersionUntilItEnds(Function<StoredPartition, UnfilteredRowIterator> read) {
        UnfilteredRowIterator rows = read.apply(found(table));
        rows.next();

        stall();

        long whileHeld = heap.freeBytes();
        assertThat(table.values(rows).values()).hasSize(ROWS - 1).containsOnly(value(0));
        heap.tidy();
        assertThat(heap.freeBytes()).isGreaterThan(whileHeld);
    }

    @ParameterizedTest
    @MethodSource("clientReads")
    void aClientReadThatIsNeverClosedLosesItsView(Function<PlainTable, UnfilteredRowIterator> read) {
        UnfilteredRowIterator rows = read.apply(table);
        rows.next();

        stall();

        assertThatThrownBy(rows::hasNext).isInstanceOf(HeapException.class).hasMessageContaining("Read again");
    }

    private void stall() {
        for (int version = 1; version <= 5; version++) {
            write(version);
            IntStream.range(0, 40).forEach(round -> heap.tidy());
        }
    }

    private void write(int version) {
        table.insert(0, IntStream.range(0, ROWS), value(version), Cell.NO_TTL);
    }

    private static StoredPartition found(PlainTable table) {
        return table.generation().scan(KeyRange.ALL).next();
    }

    private static ByteBuffer value(int version) {
        return ByteBuffer.allocate(200).putInt(0, version);
    }
}
