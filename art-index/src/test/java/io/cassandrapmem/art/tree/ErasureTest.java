package io.cassandrapmem.art.tree;

import static io.cassandrapmem.art.medium.Medium.EXTENT_BYTES;
import static io.cassandrapmem.art.medium.Medium.EXTENT_HEAD_BYTES;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests that an erasure leaves nothing of removed values, and changes nothing else. */
class ErasureTest {
    private static final String SECRET = "SECRET";
    private static final int KEYS = 600;
    private static final Duration PATIENCE = Duration.ofSeconds(20);

    private final Random random = new Random(1);
    private final Map<String, String> expected = new HashMap<>();
    private SimulatedMedium medium;
    private Forest forest;
    private Tree tree;

    @ParameterizedTest
    @EnumSource(names = {"DAX", "FILE"})
    void noRemovedValueOutlastsAnErasureAndAPowerLoss(MediumKind kind) {
        writeAndRemoveSecrets(kind);
        assertThat(holdsSecret(medium)).isTrue();

        erase();

        assertThat(holdsSecret(medium)).isFalse();
        for (Fault fault : Fault.values()) {
            SimulatedMedium survivor = medium.crash(fault, random);
            assertWhole(survivor);
            assertThat(holdsSecret(survivor)).as("after %s", fault).isFalse();
        }
    }

    /** The value is in the log and in the segment, and its block is not free yet. */
    @ParameterizedTest
    @CsvSource({"DAX, POWER", "FILE, POWER", "FILE, PROCESS"})
    void theValueThatTheLastCommitHasRemovedIsErased(MediumKind kind, Durability durability) {
        assertLastValueIsErased(new SimulatedMedium(kind), durability);
    }

    static void assertLastValueIsErased(SimulatedMedium medium, Durability durability) {
        Forest forest = new Forest(Heap.open(medium, medium.options().durability(durability)));
        Tree tree = forest.open(0, "kept", Priority.WRITE);
        tree.put(bytes("key"), bytes(SECRET.repeat(100)));
        forest.heap().secure();
        tree.put(bytes("key"), bytes("public"));

        forest.erase(PATIENCE, bytes -> {});

        for (Fault fault : Fault.values()) {
            assertThat(holdsSecret(medium.crash(fault, new Random(1))))
                    .as("after %s", fault)
                    .isFalse();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"DAX", "FILE"})
    void aLaterErasureFindsWhatHasBeenRemovedSince(MediumKind kind) {
        writeAndRemoveSecrets(kind);
        erase();
        IntStream.range(0, KEYS).forEach(key -> put(key, SECRET));
        erase();
        IntStream.range(0, KEYS).forEach(key -> put(key, "public"));

        erase();

        assertThat(holdsSecret(medium)).isFalse();
        assertWhole(medium.crash(Fault.values()[0], random));
    }

    @ParameterizedTest
    @EnumSource(names = {"DAX", "FILE"})
    void aCrashDuringAnErasureLosesNothing(MediumKind kind) {
        writeAndRemoveSecrets(kind);
        List<Fault> crashes = new ArrayList<>();

        forest.erase(PATIENCE, bytes -> {
            put(random.nextInt(KEYS), "public");
            if (random.nextInt(20) == 0) {
                Fault fault = Fault.values()[random.nextInt(Fault.values().length)];
                assertWhole(medium.crash(fault, random));
                crashes.add(fault);
            }
        });

        assertThat(crashes).hasSizeGreaterThan(5);
        assertThat(holdsSecret(medium)).isFalse();
    }

    @ParameterizedTest
    @EnumSource(names = {"DAX", "FILE"})
    void writesGoOnDuringErasures(MediumKind kind) {
        writeAndRemoveSecrets(kind);
        CompletableFuture<Void> erasures =
                CompletableFuture.runAsync(() -> IntStream.range(0, 10).forEach(again -> erase()));

        while (!erasures.isDone()) {
            put(random.nextInt(KEYS), "public");
        }

        erasures.join();
        assertThat(holdsSecret(medium)).isFalse();
        for (Fault fault : Fault.values()) {
            assertWhole(medium.crash(fault, random));
        }
    }

    @Test
    void aReaderKeepsItsValueAndTheErasureSaysSo() {
        writeAndRemoveSecrets(MediumKind.DAX);
        erase();
        tree.put(bytes("read"), bytes(SECRET.repeat(2000)));

        try (Pin pin = tree.shard().pin()) {
            Entry begun = tree.get(pin, bytes("read"), 0);
            tree.remove(bytes("read"));

            assertThatThrownBy(() -> forest.erase(Duration.ofMillis(20), bytes -> {}))
                    .isInstanceOf(HeapException.class)
                    .hasMessageContaining("not erased");
            assertThat(begun.whole(pin).value()).isEqualTo(bytes(SECRET.repeat(2000)));
        }
        erase();
        assertThat(holdsSecret(medium)).isFalse();
    }

    @Test
    void anErasureWhoseSyncFailsSaysSoAndLosesNothing() {
        writeAndRemoveSecrets(MediumKind.FILE);

        assertThatThrownBy(() -> forest.erase(PATIENCE, bytes -> medium.failSyncs(bytes > 0)))
                .isInstanceOf(HeapException.class);

        assertThat(forest.heap().takesWrites()).isFalse();
        for (Fault fault : Fault.values()) {
            assertWhole(medium.crash(fault, random));
        }
    }

    /** The later values are shorter or longer than the secrets, and so leave ends of secrets in reused blocks. */
    private void writeAndRemoveSecrets(MediumKind kind) {
        medium = new SimulatedMedium(kind);
        forest = new Forest(Heap.open(medium, medium.options()));
        tree = forest.open(0, "kept", Priority.WRITE);
        Tree dropped = forest.open(1, "dropped", Priority.WRITE);
        for (int key = 0; key < KEYS; key++) {
            put(key, SECRET);
            dropped.put(bytes(SECRET + key), bytes(SECRET.repeat(50)));
        }
        for (int key = 0; key < KEYS; key++) {
            if (key % 5 == 0) {
                tree.remove(bytes(Integer.toString(key)));
                expected.remove(Integer.toString(key));
            } else {
                put(key, "public");
            }
        }
        forest.drop(dropped);
    }

    private void put(int key, String word) {
        String value = word.repeat(1 + random.nextInt(1 << random.nextInt(11)));
        tree.put(bytes(Integer.toString(key)), bytes(value));
        expected.put(Integer.toString(key), value);
    }

    private void erase() {
        forest.erase(PATIENCE, bytes -> {});
    }

    private void assertWhole(SimulatedMedium survivor) {
        try (Heap heap = Heap.open(survivor, survivor.options())) {
            Forest recovered = new Forest(heap);
            Tree kept = recovered.find(0, "kept");
            expected.forEach((key, value) -> assertThat(kept.get(bytes(key))).isEqualTo(bytes(value)));
            assertThat(Check.findings(recovered)).isEmpty();
        }
    }

    private static boolean holdsSecret(SimulatedMedium medium) {
        byte[] log = new byte[(int) medium.log().sizeBytes()];
        medium.log().read(0, log, 0, log.length);
        byte[] heap = new byte[medium.extents() * EXTENT_BYTES];
        for (int at = EXTENT_HEAD_BYTES; at < heap.length; at += EXTENT_BYTES) {
            medium.read(at, heap, at, EXTENT_BYTES - EXTENT_HEAD_BYTES);
        }
        return new String(heap, ISO_8859_1).contains(SECRET) || new String(log, ISO_8859_1).contains(SECRET);
    }

    private static byte[] bytes(String text) {
        return text.getBytes(ISO_8859_1);
    }
}
