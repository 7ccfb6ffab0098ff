package io.cassandrapmem.node.maintenance;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CoreShareTest {
    private long nowNanos;
    private long cpuNanos;
    private double freePercent = 80;

    @ParameterizedTest(name = "{1} of {0} cores busy")
    @CsvSource({"1, 0, 0.5", "2, 0, 0.5", "2, 0.75, 0.25", "2, 1.4, 0.03125", "8, 3, 0.5", "8, 8, 0.125", "64, 64, 0.5"
    })
    void maintenanceTakesWhatTheNodeCanSpareAndNeverNothing(int cores, double busyCores, double expected) {
        assertThat(afterSample(on(cores), busyCores)).isEqualTo(expected);
    }

    @Test
    void theShareFollowsTheLoadWithinOneSample() {
        CoreShare share = on(2);

        assertThat(afterSample(share, 0)).isEqualTo(0.5);
        assertThat(afterSample(share, 2)).isLessThan(0.05);
        assertThat(afterSample(share, 0)).isEqualTo(0.5);
    }

    /** Maintenance needs {@code neededShare} cores to free what the writes take. */
    @ParameterizedTest
    @CsvSource({"0.1, 75", "0.4, 75", "0.95, 75", "1.8, 74"})
    void underSteadyWritesAtFullLoadTheHeapStopsGrowing(double neededShare, double leastFreePercent) {
        CoreShare share = on(2);

        for (int sample = 0; sample < 10_000; sample++) {
            freePercent -= 0.1 * (neededShare - afterSample(share, 2));
        }

        assertThat(freePercent).isBetween(leastFreePercent, 79.0);
    }

    @Test
    void spaceThatWasTakenBeforeMaintenanceCaughtUpNoLongerCounts() {
        CoreShare share = on(2);
        double least = afterSample(share, 2);
        freePercent -= 30;
        assertThat(afterSample(share, 2)).isEqualTo(2);

        share.caughtUp();

        assertThat(afterSample(share, 2)).isEqualTo(least);
    }

    private CoreShare on(int cores) {
        return new CoreShare(cores, () -> cpuNanos, () -> freePercent, nowNanos);
    }

    private double afterSample(CoreShare share, double busyCores) {
        nowNanos += CoreShare.SAMPLE_NANOS;
        cpuNanos += (long) (busyCores * CoreShare.SAMPLE_NANOS);
        return share.at(nowNanos);
    }
}
