package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Lease;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests what an entry reports about a value that its read left out. */
class UnreadValueTest {
    private final SimulatedMedium medium = new SimulatedMedium(MediumKind.MEMORY);

    @AutoClose
    private final Heap heap = Heap.open(medium, medium.options());

    private final Tree tree = new Forest(heap).open(0, "tree", Priority.WRITE);
    private final Random random = new Random(1);

    /** The start of the value is in the leaf's first block, spans two blocks, or is in a later block. */
    @ParameterizedTest
    @CsvSource({"1,10,true", "1,5000,false", "4050,5000,false", "4074,300,false", "9000,5,false", "9000,0,true"})
    void itHasTheLengthAndTheStartAndCanFetchTheRest(int keyBytes, int valueBytes, boolean isWhole) {
        byte[] key = randomBytes(keyBytes);
        byte[] value = randomBytes(valueBytes);
        tree.put(key, value);

        try (Pin pin = tree.shard().pin()) {
            for (Entry entry : new Entry[] {
                tree.get(pin, key, 0), tree.cursor(pin, Scan.ASCENDING).next(0)
            }) {
                assertThat(entry.isWhole()).isEqualTo(isWhole);
                assertThat(entry.key()).isEqualTo(key);
                assertThat(entry.storedValueLength()).isEqualTo(valueBytes);
                assertThat(entry.valueStart())
                        .isEqualTo(Arrays.copyOf(value, Math.min(valueBytes, Entry.VALUE_START_BYTES)));
                assertThat(entry.whole(pin).value()).isEqualTo(value);
            }
        }
    }

    @Test
    void anIrrevocableLeaseKeepsTheValueThroughOverwritesAndDisuse() {
        byte[] key = Bytes.of("key");
        byte[] value = randomBytes(20_000);
        tree.put(key, value);
        Entry entry;
        Lease lease;
        try (Pin pin = tree.shard().pin()) {
            entry = tree.get(pin, key, 0);
            lease = pin.irrevocableLease();
        }
        for (int round = 0; round < 100; round++) {
            tree.put(key, randomBytes(20_000));
            heap.tidy();
        }

        assertThat(lease.use(() -> entry.whole(lease)).value()).isEqualTo(value);
        lease.close();
    }

    private byte[] randomBytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }
}
