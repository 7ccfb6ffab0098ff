package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each batch sets the first and last row of a partition to the same value. No reader may see the two rows differ. */
class IsolationTest {
    private final FakeClock clock = new FakeClock();

    @ParameterizedTest
    @CsvSource({"DAX,2", "DAX,300", "FILE,2", "FILE,300"})
    void readersRacingTheWriterSeeWholeBatchesInOrder(MediumKind kind, int rows) throws Exception {
        ExecutorService threads = Executors.newFixedThreadPool(2);
        AtomicBoolean writing = new AtomicBoolean(true);
        AtomicInteger acknowledged = new AtomicInteger();
        Semaphore reads = new Semaphore(0);
        try (SimulatedStore machine = new SimulatedStore(kind)) {
            PlainTable table = loaded(machine, rows);
            List<Future<?>> readers = new ArrayList<>();
            for (boolean scanning : List.of(false, true)) {
                readers.add(threads.submit(() -> {
                    while (writing.get()) {
                        int atLeast = acknowledged.get();
                        assertThat(batchIn(scanning ? scan(table) : table.select(0), rows))
                                .isGreaterThanOrEqualTo(atLeast);
                        reads.release();
                    }
                }));
            }
            try {
                for (int batch = 1;
                        batch <= Soak.count(1500, 100_000) && readers.stream().noneMatch(Future::isDone);
                        batch++) {
                    writeBatch(table, rows, batch);
                    acknowledged.set(batch);
                    if (batch % 20 == 0) {
                        machine.store().heap().tidy();
                        // Keeps the writer from finishing before the readers have had a turn.
                        reads.drainPermits();
                        assertThat(reads.tryAcquire(1, TimeUnit.MINUTES)
                                        || readers.stream().anyMatch(Future::isDone))
                                .isTrue();
                    }
                }
            } finally {
                writing.set(false);
                threads.shutdown();
            }
            for (Future<?> reader : readers) {
                reader.get();
            }
            machine.assertSound();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 300})
    void anOpenReadKeepsItsVersionWhileTheSpaceAroundItIsReused(int rows) {
        try (SimulatedStore machine = new SimulatedStore(MediumKind.DAX)) {
            PlainTable table = loaded(machine, rows);
            UnfilteredRowIterator open = table.read(0, Slice.ALL, false);

            table.deletePartition(0);
            machine.collectGarbage();
            for (int batch = 1; batch <= 20; batch++) {
                table.insert(0, IntStream.range(0, rows), value(batch), Cell.NO_TTL);
                machine.store().heap().secure();
            }

            assertThat(table.values(open).values()).hasSize(rows).containsOnly(value(0));
        }
    }

    @ParameterizedTest
    @CsvSource({"DAX,2", "DAX,300", "FILE,2", "FILE,300"})
    void aCrashAtAnyPointLeavesABatchWholeOrAbsent(MediumKind kind, int rows) {
        Set<Integer> recovered = new HashSet<>();
        Random random = new Random(rows);
        try (SimulatedStore machine = new SimulatedStore(kind)) {
            PlainTable table = loaded(machine, rows);
            machine.medium().observe(new SimulatedMedium.Observer() {
                @Override
                public void crashPoint(boolean before) {
                    try (SimulatedStore image =
                            new SimulatedStore(machine.medium().crash(Fault.TEAR, random))) {
                        recovered.add(batchIn(
                                new PlainTable(image.store().generations().get(0), clock).select(0), rows));
                        image.assertSound();
                    }
                }
            });
            writeBatch(table, rows, 1);
            machine.medium().observe(new SimulatedMedium.Observer() {});
        }
        assertThat(recovered).contains(1).isSubsetOf(0, 1);
    }

    private PlainTable loaded(SimulatedStore machine, int rows) {
        PlainTable table = new PlainTable(machine.store(), clock);
        table.insert(0, IntStream.range(0, rows), value(0), Cell.NO_TTL);
        return table;
    }

    private static void writeBatch(PlainTable table, int rows, int batch) {
        table.insert(0, IntStream.of(0, rows - 1), value(batch), Cell.NO_TTL);
    }

    /**
     * Every seventh value is so large that two copies make a packed partition wide. The next batch makes it packed
     * again.
     */
    private static ByteBuffer value(int batch) {
        return ByteBuffer.allocate(batch % 7 == 6 ? 5000 : 40).putInt(0, batch);
    }

    private static Map<Integer, ByteBuffer> scan(PlainTable table) {
        return table.values(table.generation().scan(KeyRange.ALL).next().unfilteredIterator());
    }

    private static int batchIn(Map<Integer, ByteBuffer> values, int rows) {
        assertThat(values).hasSize(rows);
        int batch = ByteBufferUtil.toInt(values.get(0));
        assertThat(List.of(values.get(0), values.get(rows - 1))).containsOnly(value(batch));
        return batch;
    }
}
