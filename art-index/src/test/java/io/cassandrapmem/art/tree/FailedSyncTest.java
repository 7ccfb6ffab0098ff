package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/**
 * A failed sync stops the heap's writes. The kernel may have dropped the dirty pages, so a later successful sync would
 * not prove that they are durable.
 */
class FailedSyncTest {
    private static final byte[] VALUE = {1};

    @Test
    void theHeapTakesNoMoreWritesGoesOnReadingAndRecoversAllThatItAcknowledged() {
        SimulatedMedium medium = new SimulatedMedium(MediumKind.FILE);
        List<Throwable> causes = new ArrayList<>();
        Heap heap = Heap.open(medium, medium.options().onStop(causes::add));
        Tree tree = new Forest(heap).open(0, "tree", Priority.WRITE);
        tree.put(Bytes.of("before"), VALUE);

        assertThat(heap.stopCause()).isEmpty();
        medium.failSyncs(true);
        assertThatThrownBy(() -> tree.put(Bytes.of("during"), VALUE)).hasMessageContaining("Input/output error");
        medium.failSyncs(false);

        assertThatThrownBy(() -> tree.put(Bytes.of("after"), VALUE)).hasMessageContaining("has stopped taking writes");
        assertThat(heap.takesWrites()).isFalse();
        assertThat(causes).containsExactly(heap.stopCause().orElseThrow());
        assertThat(tree.get(Bytes.of("before"))).isEqualTo(VALUE);
        assertThat(tree.get(Bytes.of("during"))).isNull();

        SimulatedMedium image = medium.crash(Fault.DROP, new Random(0));
        Forest recovered = new Forest(Heap.open(image, image.options()));
        assertThat(recovered.find(0, "tree").get(Bytes.of("before"))).isEqualTo(VALUE);
        assertThat(recovered.find(0, "tree").get(Bytes.of("after"))).isNull();
        assertThat(Check.findings(recovered)).isEmpty();
    }

    @Test
    void theListenerOfAHeapWithThreadsMayCloseIt() throws Exception {
        SimulatedMedium medium = new SimulatedMedium(MediumKind.FILE);
        CompletableFuture<Heap> opened = new CompletableFuture<>();
        CompletableFuture<Throwable> heard = new CompletableFuture<>();
        Heap heap = Heap.open(medium, new HeapOptions(HeapOptions.MIN_SIZE_BYTES).onStop(cause -> {
                    opened.join().close();
                    heard.complete(cause);
                }));
        opened.complete(heap);
        Tree tree = new Forest(heap).open(0, "tree", Priority.WRITE);

        medium.failSyncs(true);
        assertThatThrownBy(() -> tree.put(Bytes.of("during"), VALUE)).hasMessageContaining("Input/output error");
        assertThat(heard.get(1, TimeUnit.MINUTES)).hasMessageContaining("Input/output error");
    }
}
