package io.cassandrapmem.storage.crash;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Tests that wherever power fails, no acknowledged write is lost, no update is partly applied, no deleted row returns
 * and no space leaks.
 */
class EngineCrashTest {
    private static final AtomicInteger IMAGES = new AtomicInteger();

    static Stream<Arguments> runs() {
        return Stream.of(Scenario.values())
                .flatMap(scenario ->
                        Stream.of(Arguments.of(scenario, MediumKind.DAX), Arguments.of(scenario, MediumKind.FILE)));
    }

    @ParameterizedTest
    @MethodSource("runs")
    void everyImageRecoversToAStateThatTheHistoryAllows(Scenario scenario, MediumKind kind) {
        int soakSeeds =
                switch (scenario) {
                    case EVERY_STEP -> 20;
                    case ANY_SCHEMA,
                            LIFE_OF_A_WIDE_PARTITION,
                            JOURNAL_WRAPS,
                            RECOVERY,
                            VIEW_RECORDS,
                            SHORT_PATH,
                            DELTAS,
                            RUNS -> 10;
                    case DICTIONARIES -> 3;
                    case GROWTH, UPDATE_TOO_LARGE_FOR_A_RECORD -> 1;
                };
        Soak.seeds(1, soakSeeds).forEach(seed -> IMAGES.addAndGet(scenario.run(new SimulatedMedium(kind), seed)));
    }

    @AfterAll
    static void enoughImagesWereVerified() {
        System.out.println("Verified " + IMAGES + " crash images of the engine");
        assertThat(IMAGES.get()).isGreaterThanOrEqualTo(Soak.count(1, 100_000));
    }
}
