package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Meter;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.LargeCollections;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.apache.cassandra.db.rows.Cell;
import org.assertj.core.data.Offset;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Checks the number of flushes and syncs that each kind of write performs. Unlike timings, these counts are the same on
 * every machine.
 */
class FlushCountTest {
    private static final int WRITES = 5000;
    private static final ByteBuffer VALUE = ByteBuffer.allocate(100);

    /**
     * Each kind of write with its average number of flushes, including its share of those that advance the ring's
     * floor.
     */
    enum Write {
        INSERT(2.90, (table, n) -> table.insert(n, IntStream.of(0), VALUE, Cell.NO_TTL)),
        OVERWRITE(2.02, (table, n) -> table.insert(0, IntStream.of(0), VALUE, Cell.NO_TTL)),
        BATCH_OF_TEN_ROWS(2.02, (table, n) -> table.insert(0, IntStream.range(0, 10), VALUE, Cell.NO_TTL)),
        APPEND_TO_A_WIDE_PARTITION(4.84, (table, n) -> table.insert(0, IntStream.of(n), VALUE, Cell.NO_TTL)),
        DELETE(4.71, PlainTable::deletePartition),
        INSERT_WITH_TTL(4.83, (table, n) -> table.insert(n, IntStream.of(0), VALUE, 60)),
        OVERWRITE_WITH_TTL(2.02, (table, n) -> table.insert(0, IntStream.of(0), VALUE, 60));

        private final double flushes;
        private final ObjIntConsumer<PlainTable> statement;

        Write(double flushes, ObjIntConsumer<PlainTable> statement) {
            this.flushes = flushes;
            this.statement = statement;
        }
    }

    @ParameterizedTest
    @EnumSource
    void onDaxItTakesAFewFlushesAndHeatsNoLine(Write write) {
        Meter meter = meter(MediumKind.DAX, write, WRITES);

        assertThat(meter.flushes() / (double) WRITES).isCloseTo(write.flushes, Offset.offset(0.05));
        assertThat(meter.flushesOfHottestLine()).isLessThan(WRITES / 50);
    }

    @ParameterizedTest
    @EnumSource
    void onAFileItTakesOneSync(Write write) {
        assertThat(meter(MediumKind.FILE, write, 200).syncs()).isEqualTo(200);
    }

    @Test
    void anElementOfALargeCollectionTakesAFewFlushesAndAReadTakesNone() {
        SimulatedStore machine = new SimulatedStore(MediumKind.DAX);
        LargeCollections updates = new LargeCollections(new Random(0), new FakeClock());
        Generation generation = machine.store().newGeneration(() -> updates.table);
        generation.put(updates.fill(0, 2 * WRITES));
        int writes = WRITES / 10;
        Meter meter = Meter.on(machine.medium());

        IntStream.range(0, writes)
                .forEach(n -> assertThat(generation.tryPut(updates.put(0, -n, Cell.NO_TTL)))
                        .isTrue());
        int flushes = meter.flushes();
        assertThat(generation.readSmall(LargeCollections.KEY)).isNull();

        assertThat(flushes / (double) writes).isCloseTo(4.17, Offset.offset(0.05));
        assertThat(meter.flushes()).isEqualTo(flushes);
    }

    /** Measures {@code count} writes, after creating the table's trees and any partitions that the writes delete. */
    private static Meter meter(MediumKind kind, Write write, int count) {
        SimulatedStore machine = new SimulatedStore(kind);
        PlainTable table = new PlainTable(machine.store(), new FakeClock()).onShortPath();
        IntStream.range(0, count)
                .forEach(n -> table.insert(write == Write.DELETE ? n : -1 - n, IntStream.of(0), VALUE, Cell.NO_TTL));
        Meter meter = Meter.on(machine.medium());
        IntStream.range(0, count).forEach(n -> write.statement.accept(table, n));
        return meter;
    }
}
