package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.slf4j.LoggerFactory;

/**
 * After a crash, every acknowledged commit survives, commits in flight survive in order and either completely or not at
 * all, and no space leaks.
 */
class CrashTest {
    private static final AtomicInteger IMAGES = new AtomicInteger();

    @ParameterizedTest
    @EnumSource
    void daxSurvivesACrashAtEveryFlush(Scenario scenario) {
        run(scenario, MediumKind.DAX);
    }

    @ParameterizedTest
    @EnumSource
    void fileSurvivesACrashAtEverySync(Scenario scenario) {
        run(scenario, MediumKind.FILE);
    }

    @ParameterizedTest
    @EnumSource(names = {"CREATION_AND_SHUTDOWN", "PAGES_CHANGE_HANDS", "GROWTH"})
    void memorySurvivesAKillAtEveryFlush(Scenario scenario) {
        run(scenario, MediumKind.MEMORY);
    }

    @AfterAll
    static void report() {
        LoggerFactory.getLogger(CrashTest.class).info("Verified {} crash images", IMAGES);
    }

    private static void run(Scenario scenario, MediumKind kind) {
        Soak.seeds(1, 10).forEach(seed -> {
            int images = scenario.run(new SimulatedMedium(kind), seed);
            assertThat(images).isGreaterThan(10);
            IMAGES.addAndGet(images);
        });
    }
}
