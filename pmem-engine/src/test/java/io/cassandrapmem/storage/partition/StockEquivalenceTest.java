package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.storage.model.Lens;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.cassandra.db.DecoratedKey;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class StockEquivalenceTest {
    private static final int STEPS = 120;

    static LongStream seeds() {
        return Soak.seeds(12, 400);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void everyReadHasTheRowsMarkersAndDigestOfAStockMemtable(long seed) {
        try (ModelRun run = new ModelRun(seed)) {
            for (int step = 1; step <= STEPS; step++) {
                run.clock.advance(run.random.nextInt(2));
                run.compareSlices(run.write(), Lens.RAW, run.updates.columnFilter());
                if (step % 10 == 0) {
                    run.compareScan(Lens.RAW);
                }
                if (seed % 2 == 0 && run.random.nextInt(15) == 0) {
                    run.alter();
                }
                if (step % (STEPS / 2) == 0) {
                    run.restart();
                    run.compareAll(Lens.RAW);
                    run.checkCounters();
                }
            }
        }
    }

    @Test
    void randomHistoriesTakePartitionsFromPackedToWideAndBack() {
        int roundTrips = 0;
        for (long seed = 1; seed <= 16 && roundTrips < 3; seed++) {
            try (ModelRun run = new ModelRun(seed)) {
                Set<DecoratedKey> wide = new HashSet<>();
                for (int step = 0; step < STEPS; step++) {
                    run.clock.advance(run.random.nextInt(2));
                    DecoratedKey key = run.write();
                    if (ModelRun.isWide(run.generation, key)) {
                        wide.add(key);
                    } else if (wide.remove(key)) {
                        roundTrips++;
                    }
                }
            }
        }
        assertThat(roundTrips).isGreaterThanOrEqualTo(3);
    }
}
