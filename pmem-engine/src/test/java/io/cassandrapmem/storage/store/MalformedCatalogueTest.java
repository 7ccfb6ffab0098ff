package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Mutant;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.RandomUpdates;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Decoding a randomly corrupted catalogue entry either returns a table or throws a {@link FormatException}. */
class MalformedCatalogueTest {
    static LongStream seeds() {
        return Soak.seeds(10, 500);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void isRefusedOrDecoded(long seed) {
        try (SimulatedStore machine = new SimulatedStore(MediumKind.MEMORY)) {
            Random random = new Random(new SplittableRandom(seed).nextLong());
            RandomUpdates updates = new RandomUpdates(random, new FakeClock(), 1);
            updates.alter();
            machine.store().newGeneration(updates::table).put(updates.update());
            Forest forest = machine.store().forest();
            Tree tree = forest.find(0, Catalogue.TREE);
            Entry valid = first(tree);
            assertThat(decodes(forest)).isTrue();

            int decoded = 0;
            int tries = 400;
            for (int left = tries; left > 0; left--) {
                boolean inKey = random.nextInt(10) == 0;
                tree.remove(first(tree).key());
                tree.put(
                        inKey ? Mutant.of(valid.key(), random) : valid.key(),
                        inKey ? valid.value() : Mutant.of(valid.value(), random));
                decoded += decodes(forest) ? 1 : 0;
            }
            assertThat(decoded).isStrictlyBetween(0, tries);
        }
    }

    private static boolean decodes(Forest forest) {
        try {
            Catalogue.Item item = Iterables.getOnlyElement(new Catalogue(forest).load(damage -> {
                throw damage;
            }));
            assertThat(item.description.name()).contains(".");
            assertThat(item.description.cql()).isNotNull();
            assertThat(item.description.metadata(item.table).id).isEqualTo(item.table);
            return true;
        } catch (FormatException e) {
            return false;
        }
    }

    private static Entry first(Tree tree) {
        try (Pin pin = tree.shard().pin()) {
            return tree.cursor(pin, Scan.ASCENDING).next();
        }
    }
}
