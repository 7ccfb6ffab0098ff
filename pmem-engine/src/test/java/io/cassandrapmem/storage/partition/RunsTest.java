package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.model.Documents;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.NavigableMap;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.rows.Cell;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Tests that the runs of a wide partition stay full, in whatever order its rows come and go. */
class RunsTest {
    private static final int ROWS = 3000;

    @AutoClose
    private final SimulatedStore machine = new SimulatedStore(MediumKind.DAX);

    private final FakeClock clock = new FakeClock();
    private final PlainTable table = new PlainTable(machine.store(), clock).onShortPath();
    private final Random random = new Random(1);
    private final NavigableMap<Integer, ByteBuffer> expected = new TreeMap<>();

    static Stream<Arguments> orders() {
        List<Integer> shuffled =
                new ArrayList<>(IntStream.range(0, ROWS).boxed().toList());
        Collections.shuffle(shuffled, new Random(1));
        return Stream.of(
                Arguments.of("ascending", IntStream.range(0, ROWS), 0.9),
                Arguments.of("descending", IntStream.range(0, ROWS).map(i -> ROWS - i), 0.9),
                Arguments.of("three ascending series", IntStream.range(0, ROWS).map(i -> i % 3 * ROWS + i / 3), 0.5),
                Arguments.of("three descending series", IntStream.range(0, ROWS).map(i -> i % 3 * ROWS - i / 3), 0.45),
                Arguments.of("random", shuffled.stream().mapToInt(Integer::intValue), 0.6));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("orders")
    void singleWritesFillTheirRuns(String name, IntStream rows, double leastFill) {
        rows.forEach(row -> insert(row, 8));

        assertThat(fill()).isGreaterThan(leastFill);
        assertHoldsTheRows();
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("orders")
    void onlyTheRunAtAGrowingEndWaitsForItsCompression(String name, IntStream rows) {
        table.insert(1, IntStream.of(0), ByteBuffer.allocate(1), Cell.NO_TTL);
        table.generation().compression().switchTo(Documents.anyDictionary(random));
        long[] writesThatLeftOne = {0};

        rows.limit(600).forEach(row -> {
            insert(row, Documents.order(random).limit(300));
            if (expected.size() > 100) {
                List<Run> runs = runs();
                assertThat(runs.subList(1, runs.size() - 1)).noneMatch(RunsTest::isUncompressed);
                writesThatLeftOne[0] += runs.stream().anyMatch(RunsTest::isUncompressed) ? 1 : 0;
            }
        });

        if (name.equals("ascending") || name.equals("descending")) {
            assertThat(writesThatLeftOne[0]).isGreaterThan(300);
        }
        assertHoldsTheRows();
    }

    @Test
    void smallRowsAreNotCompressed() {
        insert(0, 8);
        table.generation().compression().switchTo(Documents.anyDictionary(random));

        IntStream.range(0, ROWS).forEach(row -> insert(row, ByteBuffer.allocate(8)));

        assertThat(runs()).hasSizeGreaterThan(10).allMatch(RunsTest::isUncompressed);
    }

    private static boolean isUncompressed(Run run) {
        return run.dictionaryId == Compressor.PLAIN;
    }

    @Test
    void runsThatLoseMostOfTheirRowsAreJoined() {
        IntStream.range(0, ROWS).forEach(row -> insert(row, 8));
        int runsBefore = runs().size();

        for (int row = 0; row < ROWS; row += 10) {
            table.deleteRange(0, row + 1, row + 9);
            expected.subMap(row + 1, row + 10).clear();
        }

        assertThat(runs()).hasSizeLessThan(runsBefore / 3);
        assertHoldsTheRows();
    }

    @Test
    void aRowThatGrowsLeavesItsRunAndReturnsWhenItShrinks() {
        IntStream.range(0, ROWS).forEach(row -> insert(row, 8));

        insert(1500, 100_000);
        assertThat(runs())
                .filteredOn(run -> run.plainBytes > Run.MAX_BYTES)
                .singleElement()
                .matches(run -> run.rowCount == 1);
        assertHoldsTheRows();

        insert(1500, 8);
        assertThat(runs()).allMatch(run -> run.rowCount > 1);
        assertHoldsTheRows();
    }

    @Test
    void rowsOfAnySizeAreWrittenAndDeletedAtRandom() {
        for (int step = 0; step < 4000; step++) {
            int row = random.nextInt(600);
            if (random.nextInt(10) == 0) {
                int last = row + random.nextInt(20);
                table.deleteRange(0, row, last);
                expected.subMap(row, last + 1).clear();
            } else {
                insert(row, random.nextInt(1 << random.nextInt(random.nextInt(20) == 0 ? 16 : 10)));
            }
        }

        assertHoldsTheRows();
    }

    private void insert(int row, int valueBytes) {
        ByteBuffer value = ByteBuffer.allocate(valueBytes);
        random.nextBytes(value.array());
        insert(row, value);
    }

    private void insert(int row, ByteBuffer value) {
        table.insert(0, IntStream.of(row), value, Cell.NO_TTL);
        expected.put(row, value);
    }

    private List<Run> runs() {
        return ModelRun.runsOf(table.generation(), PlainTable.key(0));
    }

    private double fill() {
        return runs().stream().mapToInt(run -> run.plainBytes).average().orElseThrow() / Run.MAX_BYTES;
    }

    private void assertHoldsTheRows() {
        assertThat(table.select(0)).containsExactlyEntriesOf(expected);
        for (int left = 200; left > 0; left--) {
            int first = random.nextInt(expected.firstKey() - 5, expected.lastKey() + 5);
            int last = first + random.nextInt(1 << random.nextInt(8));
            NavigableMap<Integer, ByteBuffer> slice = expected.subMap(first, true, last, true);
            assertThat(List.copyOf(table.select(0, PlainTable.slice(first, last), false)
                            .entrySet()))
                    .isEqualTo(List.copyOf(slice.entrySet()));
            assertThat(List.copyOf(
                            table.select(0, PlainTable.slice(first, last), true).entrySet()))
                    .isEqualTo(List.copyOf(slice.descendingMap().entrySet()));
        }
        machine.assertSound();
    }
}
