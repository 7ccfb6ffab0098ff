package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.llpl.Place;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.rows.Cell;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Measures the share of a real heap's configured size that holds values when the first write is refused. */
class PayloadTest {
    private static final long SIZE_BYTES = 128 << 20;
    private static final int WIDE_PARTITIONS = 16;
    /**
     * Less than a row's overhead, so a row whose value is this much below a block size just fails to fit that block.
     */
    private static final int NEAR_MISS_BYTES = 20;

    static Stream<Arguments> rows() {
        IntStream nearMisses = IntStream.rangeClosed(8, 31)
                .map(blocksPerPage -> (32 << 10) / blocksPerPage / 16 * 16 - NEAR_MISS_BYTES);
        IntStream sweep = IntStream.concat(IntStream.of(1000, 3612, 1 << 20, 7690, 8200, 65_536, 700_000), nearMisses);
        return sweep.distinct()
                .limit(Soak.count(3, 100))
                .boxed()
                .flatMap(bytes -> Stream.of(Arguments.of(bytes, false), Arguments.of(bytes, true)));
    }

    @ParameterizedTest
    @MethodSource("rows")
    void onTmpfsItIsAtLeast70Percent(
            int valueBytes, boolean wide, @TempDir(factory = Place.Tmpfs.class) Path directory) {
        assertThat(payloadShare(directory, Durability.PROCESS, valueBytes, wide))
                .isGreaterThanOrEqualTo(0.7);
    }

    /**
     * On a disk the log takes part of the heap's size. Each write waits for a sync, so only the soak test uses small
     * rows.
     */
    @ParameterizedTest
    @MethodSource("rowsOnDisk")
    void onADiskItIsAtLeast70Percent(
            int valueBytes, boolean wide, @TempDir(factory = Place.Disk.class) Path directory) {
        assertThat(payloadShare(directory, Durability.POWER, valueBytes, wide)).isGreaterThanOrEqualTo(0.7);
    }

    static Stream<Arguments> rowsOnDisk() {
        return Stream.of(
                        Arguments.of(1 << 20, false),
                        Arguments.of(3612, false),
                        Arguments.of(1000, false),
                        Arguments.of(3612, true))
                .limit(Soak.count(1, 4));
    }

    private static double payloadShare(Path directory, Durability durability, int valueBytes, boolean wide) {
        RandomRows.initializeCassandra();
        try (Heap heap = Heap.open(
                LlplMedium.open(new HeapPath(directory)), new HeapOptions(SIZE_BYTES).durability(durability))) {
            PlainTable table = new PlainTable(Store.open(heap, occupied -> {}), new FakeClock());
            ByteBuffer value = ByteBuffer.allocate(valueBytes);
            int rows = PlainTable.untilFull(row -> table.insert(
                    wide ? row % WIDE_PARTITIONS : row,
                    IntStream.of(wide ? row / WIDE_PARTITIONS : 0),
                    value,
                    Cell.NO_TTL));
            double share = (double) rows * valueBytes / SIZE_BYTES;
            System.out.printf(
                    "%s, %s rows of %d bytes: %.1f%% payload%n",
                    heap.kind(), wide ? "wide" : "single", valueBytes, 100 * share);
            return share;
        }
    }
}
