package io.cassandrapmem.storage.crash;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.CallSite;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Suppresses each flush and sync of the heap in turn, and requires that a crash scenario then fails. */
class EngineFlushNecessityTest {
    private static final int MOST_SEEDS = 3;

    /**
     * The call sites that no scenario here depends on. They matter only under {@code durability: process}, when a
     * heap moves to another kind of medium, or to an erasure, and the tests of {@code art-index} cover those cases.
     * Each value is the index of the site among the sites of that name.
     */
    private static final Map<String, Integer> UNCOVERED_SITES = Map.of(
            "Heap.secure sync",
            0,
            "Heap.shutDown sync",
            0,
            "Recovery.recover sync",
            1,
            "RedoRecord.replay flush",
            0,
            "Erasure.run sync",
            0,
            "Erasure.zero flush",
            0,
            "LogJournal.zeroSome sync",
            0);

    static List<CallSite> sites() {
        List<CallSite> sites = new ArrayList<>(CallSite.all());
        UNCOVERED_SITES.forEach((name, index) -> sites.remove(
                sites.stream().filter(site -> site.name().equals(name)).toList().get(index)));
        return sites;
    }

    @ParameterizedTest
    @MethodSource("sites")
    void aCrashImageIsWrongWithout(CallSite site) {
        MediumKind kind = site.name().endsWith("sync") ? MediumKind.FILE : MediumKind.DAX;
        Scenario scenario =
                switch (site.name()) {
                    case "RingJournal.appendLarge flush" -> Scenario.UPDATE_TOO_LARGE_FOR_A_RECORD;
                    case "Log.persistAll sync",
                            "Ring.persistAll flush",
                            "Recovery.recover sync",
                            "RedoRecord.replay flush" -> Scenario.RECOVERY;
                    case "JournalArea.syncFloor sync" -> Scenario.JOURNAL_WRAPS;
                    default -> Scenario.EVERY_STEP;
                };

        assertThatThrownBy(() -> LongStream.rangeClosed(1, MOST_SEEDS)
                        .forEach(seed -> scenario.run(new SimulatedMedium(kind).suppress(site::isAt), seed)))
                // If the image was taken during a checkpoint, the heap stops, and gives the failure as the cause.
                .hasStackTraceContaining("AssertionError: Image ");
    }
}
