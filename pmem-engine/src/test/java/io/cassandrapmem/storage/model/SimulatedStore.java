package io.cassandrapmem.storage.model;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.PurgeRules;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.BooleanSupplier;

/** A store on a simulated medium, which a test can restart. Only the test's own thread may restart it. */
public final class SimulatedStore implements AutoCloseable {
    private final List<Boolean> occupancy = new ArrayList<>();
    private SimulatedMedium medium;
    private Store store;

    public SimulatedStore(MediumKind kind) {
        this(new SimulatedMedium(kind));
    }

    public SimulatedStore(SimulatedMedium medium) {
        RandomRows.initializeCassandra();
        open(medium);
    }

    public SimulatedMedium medium() {
        return medium;
    }

    public Store store() {
        return store;
    }

    /** Returns each value that the store has passed to its occupancy listener, in order and across restarts. */
    public List<Boolean> occupancy() {
        return occupancy;
    }

    /** Simulates a power loss and reopens the store. The generations of the old store must not be used afterwards. */
    public void loseAndRegainPower() {
        open(medium.crash(Fault.DROP, new Random(0)));
    }

    public void collectGarbage() {
        collectGarbage(store);
    }

    public static void collectGarbage(Store store) {
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            while (store.forest().collectGarbage(shard)) {
                store.heap().tidy();
            }
        }
    }

    /** Asserts that the stored counters agree with a full walk, and that exactly the reachable blocks are allocated. */
    public void assertSound() {
        assertThat(Check.findings(store.forest())).isEmpty();
    }

    /** Purges every partition that is due. */
    public static void purge(Generation generation, PurgeRules rules) {
        purge(generation, rules, () -> true);
    }

    public static void purge(Generation generation, PurgeRules rules, BooleanSupplier pace) {
        for (PartitionTree tree : generation.trees()) {
            tree.purge(rules, Integer.MAX_VALUE, pace, failure -> {
                throw failure;
            });
        }
    }

    /** Finishes the pass that follows a change of the compression dictionary. */
    public static void recompress(Generation generation) {
        while (!generation.compression().isUniform()) {
            generation.compression().recompressSome(() -> true);
        }
    }

    @Override
    public void close() {
        store.heap().close();
    }

    private void open(SimulatedMedium next) {
        medium = next;
        store = Store.open(Heap.open(next, next.options().logBytes(8 << 20)), occupancy::add);
    }
}
