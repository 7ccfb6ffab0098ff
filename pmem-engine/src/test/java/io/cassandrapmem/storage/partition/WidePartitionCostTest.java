package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Named.named;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Meter;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Each operation touches about as much of a partition of 20,000 rows as of one of 1,000. */
class WidePartitionCostTest {
    private static final int SMALL_ROWS = 1000;
    private static final int LARGE_ROWS = 20_000;
    private static final SimulatedStore MACHINE = new SimulatedStore(MediumKind.DAX);
    private static final PlainTable TABLE = new PlainTable(MACHINE.store(), new FakeClock());

    private record Cost(int loadedLines, int flushes) {}

    /** Loads two partitions, each keyed by its number of rows. Every fourth row is deleted by a range tombstone. */
    @BeforeAll
    static void load() {
        for (int rows : List.of(SMALL_ROWS, LARGE_ROWS)) {
            for (int first = 0; first < rows; first += 1000) {
                TABLE.usingTimestamp(100).insert(rows, IntStream.range(first, first + 1000));
                TABLE.deleteRanges(
                        rows,
                        IntStream.range(first, first + 1000)
                                .filter(row -> row % 4 == 0)
                                .mapToObj(row -> PlainTable.slice(row, row)));
            }
        }
    }

    @AfterAll
    static void close() {
        MACHINE.assertSound();
        MACHINE.close();
    }

    static Stream<Named<IntConsumer>> operations() {
        return Stream.of(
                named("overwrite", rows -> TABLE.insert(rows, IntStream.of(rows / 2 + 1))),
                named("append", rows -> TABLE.insert(rows, IntStream.of(rows))),
                named(
                        "slice",
                        rows -> assertThat(TABLE.select(rows, PlainTable.slice(rows / 2, rows / 2 + 7), false))
                                .hasSize(6)),
                named(
                        "reversed slice",
                        rows -> assertThat(TABLE.select(rows, PlainTable.slice(rows / 2, rows / 2 + 7), true))
                                .hasSize(6)),
                named("last row", WidePartitionCostTest::readLastRow),
                named("short range delete", rows -> TABLE.deleteRange(rows, rows - 20, rows - 10)),
                named("old partition delete", rows -> TABLE.usingTimestamp(1).deletePartition(rows)));
    }

    @ParameterizedTest
    @MethodSource("operations")
    void costDoesNotGrowWithThePartition(IntConsumer operation) {
        Cost small = cost(operation, SMALL_ROWS);
        Cost large = cost(operation, LARGE_ROWS);

        assertThat(small.loadedLines).isPositive();
        assertThat(large.loadedLines).isLessThanOrEqualTo(2 * small.loadedLines + 64);
        assertThat(large.flushes).isLessThanOrEqualTo(2 * small.flushes + 8);
    }

    @Test
    void deletingManyRowsCostsNoMoreThanDeletingSome() {
        for (int rows : List.of(SMALL_ROWS, LARGE_ROWS)) {
            TABLE.insert(-rows, IntStream.range(0, rows));
        }
        costDoesNotGrowWithThePartition(rows -> TABLE.deleteRange(-rows, 0, rows - 100));
        assertThat(TABLE.select(-LARGE_ROWS)).hasSize(99);
        costDoesNotGrowWithThePartition(rows -> TABLE.usingTimestamp(1000).deletePartition(-rows));
        assertThat(TABLE.select(-LARGE_ROWS)).isEmpty();
    }

    @Test
    void aRangeDeleteDoesNotRewriteTheNewerTombstonesThatItCovers() {
        TABLE.usingTimestamp(100).deleteRanges(1, IntStream.range(0, 2000).mapToObj(row -> PlainTable.slice(row, row)));
        TABLE.usingTimestamp(50).deleteRange(1, 0, 2000);

        Cost again = cost(partition -> TABLE.usingTimestamp(40).deleteRange(partition, 0, 2000), 1);

        assertThat(again.flushes).isLessThan(20);
    }

    @Test
    void aRangeDeleteOverManyOlderTombstonesReadsAsOne() {
        TABLE.usingTimestamp(1).deleteRanges(3, IntStream.range(0, 2000).mapToObj(row -> PlainTable.slice(row, row)));

        TABLE.usingTimestamp(50).deleteRange(3, 0, 2000);

        try (UnfilteredRowIterator markers = TABLE.read(3, Slice.ALL, false)) {
            assertThat(markers).toIterable().hasSize(2);
        }
    }

    @Test
    void aMovingDeleteLeavesOneTombstone() {
        TABLE.usingTimestamp(1).deleteRange(2, 0, 1);
        long sizeBytes = TABLE.generation().sizeBytes();

        IntStream.range(2, 500).forEach(last -> TABLE.deleteRange(2, 0, last));

        assertThat(TABLE.generation().sizeBytes()).isEqualTo(sizeBytes);
    }

    private static void readLastRow(int partition) {
        try (UnfilteredRowIterator rows = TABLE.read(partition, Slice.ALL, true)) {
            assertThat(rows.next().isRow()).isTrue();
        }
    }

    private static Cost cost(IntConsumer operation, int partition) {
        TABLE.usingTimestamp(200);
        // Perform the flushes that earlier commits have deferred, so that they are not counted for this operation.
        MACHINE.store().heap().tidy();
        Meter meter = Meter.on(MACHINE.medium());
        operation.accept(partition);
        return new Cost(meter.loadedLines().cardinality(), meter.flushes());
    }
}
