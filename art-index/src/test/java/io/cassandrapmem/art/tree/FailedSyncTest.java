package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** After a failed sync the kernel may have dropped the pages, so a later one that succeeds would prove nothing. */
class FailedSyncTest {
    private static final byte[] VALUE = {1};

    @Test
    void theHeapTakesNoMoreWritesGoesOnReadingAndRecoversAllThatItAcknowledged() {
        SimulatedMedium medium = new SimulatedMedium(MediumKind.FILE);
        Heap heap = Heap.open(medium, medium.options());
        Tree tree = new Forest(heap).open(0, "tree", Priority.WRITE);
        tree.put(Bytes.of("before"), VALUE);

        medium.failSyncs(true);
        assertThatThrownBy(() -> tree.put(Bytes.of("during"), VALUE)).hasMessageContaining("Input/output error");
        medium.failSyncs(false);

        assertThatThrownBy(() -> tree.put(Bytes.of("after"), VALUE)).hasMessageContaining("has stopped taking writes");
        assertThat(heap.takesWrites()).isFalse();
        assertThat(tree.get(Bytes.of("before"))).isEqualTo(VALUE);
        assertThat(tree.get(Bytes.of("during"))).isNull();

        SimulatedMedium image = medium.crash(Fault.DROP, new Random(0));
        Forest recovered = new Forest(Heap.open(image, image.options()));
        assertThat(recovered.find(0, "tree").get(Bytes.of("before"))).isEqualTo(VALUE);
        assertThat(recovered.find(0, "tree").get(Bytes.of("after"))).isNull();
        assertThat(Check.findings(recovered)).isEmpty();
    }
}
