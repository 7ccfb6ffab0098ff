package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.lang.reflect.Proxy;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;

class FailedDropTest {
    private static final byte[] KEY = Bytes.of("key");
    private static final byte[] VALUE = {1};

    @Test
    void aTreeWhoseDropIsAbandonedKeepsItsEntriesAndCanBeDroppedLater() {
        SimulatedMedium simulated = new SimulatedMedium(MediumKind.DAX);
        AtomicReference<BooleanSupplier> loadsFail = new AtomicReference<>(() -> false);
        Medium medium = (Medium) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {Medium.class}, (proxy, method, arguments) -> {
                    if (method.getName().equals("getLong") && loadsFail.get().getAsBoolean()) {
                        throw new IllegalStateException("unreadable");
                    }
                    return method.invoke(simulated, arguments);
                });
        Forest forest = new Forest(Heap.open(medium, simulated.options()));
        Tree tree = forest.open(0, "tree", Priority.WRITE);
        tree.put(KEY, VALUE);

        // The commit's first load after the tree is flagged fails.
        loadsFail.set(() -> tree.isDropped() && loadsFail.getAndSet(() -> false) != null);
        assertThatThrownBy(() -> forest.drop(tree)).hasMessage("unreadable");

        assertThat(tree.get(KEY)).isEqualTo(VALUE);
        forest.drop(tree);
        assertThat(forest.find(0, "tree")).isNull();
        assertThat(Check.findings(forest)).isEmpty();
    }
}
