package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.Lens;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.store.Generation;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableMetadata;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class PurgeModelTest {
    private static final int STEPS = 100;
    /** Rows that pack into 8 KiB take several times as much in a wide partition, where each has a key and a block. */
    private static final int MAX_PACKABLE_WIDE_BYTES = 32 << 10;

    static LongStream seeds() {
        return Soak.seeds(8, 400).map(seed -> 1000 + seed);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void aPurgeChangesNoAnswerAndInTheEndLeavesOnlyLiveData(long seed) {
        try (ModelRun run = new ModelRun(seed)) {
            // Comparing a replica's answer also checks that no tombstone is purged early. With skewed deletion times
            // that answer depends on the order of writes, so only live data is compared.
            boolean skewed = seed % 3 == 0;
            Lens lens = skewed ? Lens.live(run.clock) : Lens.replica(run.clock);
            if (skewed) {
                run.updates.skewDeletionTimes();
            }
            for (int step = 1; step <= STEPS; step++) {
                run.clock.advance(run.random.nextInt(20) == 0 ? FakeClock.GRACE_SECONDS : run.random.nextInt(2));
                run.write();
                if (run.random.nextInt(5) == 0) {
                    purgeAmidWrites(run, lens);
                }
                if (step % (STEPS / 2) == 0) {
                    run.restart();
                    run.compareAll(lens);
                    run.checkCounters();
                }
            }

            run.clock.advance(TimeUnit.DAYS.toSeconds(1));
            SimulatedStore.purge(run.generation, run.clock);
            run.compareAll(lens);
            assertHoldsOnlyLiveData(run);
        }
    }

    /** Runs a purge, with writes, reads and clock advances between its commits, and sometimes stops it early. */
    private static void purgeAmidWrites(ModelRun run, Lens lens) {
        SimulatedStore.purge(run.generation, run.clock, () -> {
            if (run.random.nextInt(4) == 0) {
                run.clock.advance(run.random.nextInt(2));
                run.write();
            }
            for (DecoratedKey visited : run.clock.takeVisits()) {
                run.compareSlices(visited, lens, ColumnFilter.all(run.updates.table()));
            }
            return run.random.nextInt(12) > 0;
        });
    }

    private static void assertHoldsOnlyLiveData(ModelRun run) {
        TableMetadata table = run.updates.table();
        Map<DecoratedKey, List<String>> live = Lens.live(run.clock).contents(table, run.generation.scan(KeyRange.ALL));
        assertThat(Lens.RAW.contents(table, run.generation.scan(KeyRange.ALL))).isEqualTo(live);
        assertThat(run.generation.partitionCount()).isEqualTo(live.size());

        run.generation.compression().switchTo(null);
        SimulatedStore.recompress(run.generation);
        Generation fresh = run.machine.store().newGeneration(() -> table);
        long hysteresisBytes = 0;
        for (StoredPartition partition : Lists.newArrayList(run.generation.scan(KeyRange.ALL))) {
            try (UnfilteredRowIterator rows = partition.unfilteredIterator()) {
                fresh.put(PartitionUpdate.fromIterator(rows, ColumnFilter.all(table)));
            }
            DecoratedKey key = partition.partitionKey();
            if (ModelRun.isWide(run.generation, key) && !ModelRun.isWide(fresh, key)) {
                hysteresisBytes += MAX_PACKABLE_WIDE_BYTES;
            }
        }
        // Allow for hysteresis: a partition or tree node that shrinks keeps its larger form below the size at which a
        // new one would get that form.
        assertThat(run.generation.sizeBytes()).isLessThanOrEqualTo(fresh.sizeBytes() * 11 / 10 + hysteresisBytes);

        run.clock.takeVisits();
        run.clock.advance(TimeUnit.DAYS.toSeconds(3650));
        SimulatedStore.purge(run.generation, run.clock);
        assertThat(run.clock.takeVisits()).isEmpty();
        run.machine.collectGarbage();
        run.checkCounters();
    }
}
