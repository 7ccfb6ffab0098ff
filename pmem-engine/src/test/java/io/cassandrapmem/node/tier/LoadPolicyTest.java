package io.cassandrapmem.node.tier;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class LoadPolicyTest {
    private long seconds;
    private final LoadPolicy policy = new LoadPolicy(() -> TimeUnit.SECONDS.toNanos(seconds));

    @Test
    void aTableThatFitsWithAMarginIsLoadedAtOnce() {
        assertThat(policy.allowsLoad(0.79)).isTrue();
        assertThat(policy.allowsLoad(0.81)).isFalse();
    }

    @Test
    void aTableThatWasLargerThanItsEstimateNeedsMoreRoomThanItHad() {
        policy.didNotFit(0.5);
        seconds += 3600;

        assertThat(policy.allowsLoad(0.41)).isFalse();
        assertThat(policy.allowsLoad(0.39)).isTrue();
    }

    @Test
    void aTableWhoseRoomKeepsVanishingIsLoadedLessOftenButAtLeastEveryTenMinutes() {
        List<Long> loads = new ArrayList<>();
        for (; seconds < 2400; seconds++) {
            if (policy.allowsLoad(0.1)) {
                loads.add(seconds);
                policy.didNotFit(2);
            }
        }

        assertThat(loads).containsExactly(0L, 1L, 3L, 7L, 15L, 31L, 63L, 127L, 255L, 511L, 1023L, 1623L, 2223L);
    }
}
