package io.cassandrapmem.art.heap;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.SimulatedMedium.WitnessFault;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * The witness is stored on a different disk from the heap. While the witness's disk is full, the heap accepts writes.
 */
class FailedWitnessTest {
    private static final byte[] KEY = {1};

    private final SimulatedMedium medium = new SimulatedMedium(MediumKind.DAX);

    @Test
    void tidyingRetriesUntilTheWitnessIsWritten() {
        Heap heap = Heap.open(medium, medium.options());
        long before = witnessedCount();
        medium.failWitness(WitnessFault.WITHOUT_EFFECT);
        for (int round = 0; round < 200; round++) {
            heap.tidy();
        }
        tree(heap).put(KEY, KEY);
        assertThat(heap.witnessFailure().orElseThrow()).contains("the simulated witness", "No space left");

        medium.failWitness(WitnessFault.NONE);
        heap.tidy();
        assertThat(heap.witnessFailure()).isEmpty();
        assertThat(witnessedCount()).isGreaterThan(before);
    }

    @Test
    void securingFailsAndItsRetryMakesEveryEarlierCopyStale() {
        Heap heap = Heap.open(medium, medium.options());
        medium.failWitness(WitnessFault.WITHOUT_EFFECT);
        assertThatThrownBy(heap::secure).isInstanceOf(HeapException.class).hasMessageContaining("No space left");
        SimulatedMedium copy = medium.copyTo(MediumKind.DAX);
        tree(heap).put(KEY, KEY);

        medium.failWitness(WitnessFault.NONE);
        heap.secure();
        assertThatThrownBy(() -> Heap.open(copy, medium.options())).hasMessageContaining("is a stale copy");
    }

    @ParameterizedTest
    @EnumSource(names = {"WITHOUT_EFFECT", "WITH_EFFECT"})
    void theHeapGrowsAndClosesCleanlyAndOpensAfterACrashAtAnyOfThoseSteps(WitnessFault fault) {
        Heap heap = Heap.open(medium, medium.options());
        tree(heap).put(KEY, KEY);
        medium.failWitness(fault);
        assertThatThrownBy(heap::secure).isInstanceOf(HeapException.class);

        List<SimulatedMedium> images = new ArrayList<>();
        medium.observe(new SimulatedMedium.Observer() {
            @Override
            public void crashPoint(boolean before) {
                if (!before
                        && StackWalker.getInstance()
                                .walk(frames -> frames.anyMatch(
                                        frame -> frame.getClassName().equals(Space.class.getName())))) {
                    images.add(medium.crash(Fault.DROP, new Random(0)));
                }
            }
        });
        tree(heap).put(new byte[] {2}, new byte[Medium.EXTENT_BYTES]);
        assertThat(medium.extents()).isGreaterThan(1);
        heap.shutDown();

        assertThat(heap.isClosedCleanly()).isTrue();
        assertThat(images)
                .isNotEmpty()
                .allSatisfy(image -> assertThat(
                                tree(Heap.open(image, image.options())).get(KEY))
                        .isEqualTo(KEY));
    }

    @Test
    void aKnownHeapOpensAgainAndAgainButANewOneNeedsItsWitness() {
        medium.failWitness(WitnessFault.WITHOUT_EFFECT);
        assertThatThrownBy(() -> Heap.open(medium, medium.options()))
                .isInstanceOf(HeapException.class)
                .hasMessageContaining("No space left");
        medium.failWitness(WitnessFault.NONE);
        Heap.open(medium, medium.options()).close();

        medium.failWitness(WitnessFault.WITHOUT_EFFECT);
        for (int open = 0; open < 3; open++) {
            try (Heap heap = Heap.open(medium, medium.options())) {
                tree(heap).put(KEY, KEY);
                assertThat(heap.witnessFailure()).isPresent();
            }
        }
    }

    private long witnessedCount() {
        return medium.witness().read().orElseThrow().counter;
    }

    private static Tree tree(Heap heap) {
        return new Forest(heap).open(0, "tree", Priority.WRITE);
    }
}
