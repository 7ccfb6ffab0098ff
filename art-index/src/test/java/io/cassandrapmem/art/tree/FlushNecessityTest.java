package io.cassandrapmem.art.tree;

import static io.cassandrapmem.art.medium.MediumKind.DAX;
import static io.cassandrapmem.art.medium.MediumKind.FILE;
import static java.util.Map.entry;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.CallSite;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Suppresses each flush and sync in turn, and requires that a crash test then fails. This shows that no flush or sync
 * is redundant, and that the crash tests can fail. The call sites are read from the class files, so a new call site
 * fails this test until {@link #PROOFS} names a scenario that needs it.
 */
class FlushNecessityTest {
    private static final int MOST_SEEDS = 20;

    private static final Map<String, Proof> PROOFS = Map.ofEntries(
            entry("JournalArea.moveFloor flush", by(Scenario.PAGES_CHANGE_HANDS, DAX)),
            entry("JournalArea.syncFloor sync", by(Scenario.JOURNAL_WRAPS, FILE)),
            entry("Log.persistAll sync", by(Scenario.RECOVERY, FILE)),
            entry("Ring.persistAll flush", by(Scenario.RECOVERY, DAX)),
            entry("Ring.writePiece flush", by(Scenario.CREATION_AND_SHUTDOWN, DAX)),
            entry("Heap.secure sync", new Proof(FILE, FlushNecessityTest::securedCommitSurvivesPowerLoss)),
            entry("Erasure.zero flush", byErasure(DAX, Durability.POWER)),
            entry("Erasure.run sync", byErasure(FILE, Durability.PROCESS)),
            entry("LogJournal.zeroSome sync", byErasure(FILE, Durability.POWER)),
            entry("Heap.shutDown sync", by(Scenario.DURABILITY_CHANGES, FILE)),
            entry("LogJournal.checkpoint sync", by(Scenario.CREATION_AND_SHUTDOWN, FILE)),
            entry("LogJournal.lead sync", by(Scenario.CREATION_AND_SHUTDOWN, FILE)),
            entry("RedoRecord.replay flush", by(Scenario.MEDIUM_CHANGES, FILE)),
            entry("Recovery.recover sync", by(Scenario.POWER_LOSS_BETWEEN_VOLATILE_OPENS, FILE)),
            entry("RingJournal.appendLarge flush", by(Scenario.COMMIT_TOO_LARGE_FOR_THE_JOURNAL, DAX)),
            entry("RingJournal.flushBlocks flush", by(Scenario.CREATION_AND_SHUTDOWN, DAX)),
            entry("RingJournal.moveFloor flush", by(Scenario.CREATION_AND_SHUTDOWN, DAX)),
            entry("Space.create flush", by(Scenario.CREATION_AND_SHUTDOWN, DAX)),
            entry("Space.format flush", by(Scenario.CREATION_AND_SHUTDOWN, DAX)),
            entry("CheckedWord.persist flush", by(Scenario.CREATION_AND_SHUTDOWN, DAX)),
            entry("CheckedWord.persist sync", by(Scenario.CREATION_AND_SHUTDOWN, FILE)));

    private record Proof(MediumKind kind, Consumer<SimulatedMedium> test) {}

    @ParameterizedTest
    @MethodSource("io.cassandrapmem.art.sim.CallSite#all")
    void aCrashTestFailsWithout(CallSite site) {
        Proof proof = PROOFS.get(site.name());
        assertThatThrownBy(() -> proof.test.accept(new SimulatedMedium(proof.kind).suppress(site::isAt)))
                .isInstanceOf(AssertionError.class);
    }

    @Test
    void everyCallSiteHasAProof() {
        assertThat(CallSite.all().stream().map(CallSite::name)).hasSameElementsAs(PROOFS.keySet());
    }

    @Test
    void aSecuredCommitCanBeExportedAfterPowerLossWhateverTheDurability() {
        securedCommitSurvivesPowerLoss(new SimulatedMedium(FILE));
    }

    private static void securedCommitSurvivesPowerLoss(SimulatedMedium medium) {
        Heap heap = Heap.open(medium, medium.options().durability(Durability.PROCESS));
        new Forest(heap).open(0, "tree", Priority.WRITE).put(Bytes.of("key"), Bytes.of("value"));
        heap.secure();

        Heap left = Heap.inspect(
                medium.crash(Fault.DROP, new Random(1)),
                finding -> assertThat(finding).hasMessageContaining("the machine went down"));
        assertThat(new Forest(left).trees(0))
                .extracting(tree -> Bytes.text(tree.get(Bytes.of("key"))))
                .containsExactly("value");
    }

    private static Proof byErasure(MediumKind kind, Durability durability) {
        return new Proof(kind, medium -> ErasureTest.assertLastValueIsErased(medium, durability));
    }

    private static Proof by(Scenario scenario, MediumKind kind) {
        return new Proof(kind, blank -> {
            for (int seed = 1; seed <= MOST_SEEDS; seed++) {
                scenario.run(blank.copyTo(kind), seed);
            }
        });
    }
}
