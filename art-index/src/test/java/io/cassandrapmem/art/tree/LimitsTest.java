package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** An operation at a limit succeeds, and an operation beyond the limit is refused and changes nothing. */
class LimitsTest {
    private static final int LOG_BYTES = 64 << 10;
    private static final int WORDS_PER_BLOCK = Commit.MAX_BLOCK_BYTES / Long.BYTES;

    private final SimulatedMedium medium = new SimulatedMedium(MediumKind.FILE);
    private final Heap heap = Heap.open(medium, medium.options().logBytes(LOG_BYTES));

    @Test
    void theLongestKeyIsStoredAndALongerOneChangesNothing() {
        Forest forest = new Forest(heap);
        Tree tree = forest.open(0, "tree", Priority.WRITE);
        tree.put(new byte[Tree.MAX_KEY_BYTES], Bytes.of("value"));
        long usedBytes = heap.usedBytes();

        assertThatThrownBy(() -> tree.shard().commit(Priority.WRITE, commit -> {
                    tree.put(commit, Bytes.of("short"), Bytes.of("value"));
                    tree.put(commit, new byte[Tree.MAX_KEY_BYTES + 1], Bytes.of("value"));
                }))
                .isInstanceOf(HeapException.class)
                .hasMessageContainingAll("a key of 1048577 bytes", "limits of 1048576");

        assertThat(tree.get(new byte[Tree.MAX_KEY_BYTES])).isEqualTo(Bytes.of("value"));
        assertThat(tree.get(Bytes.of("short"))).isNull();
        assertThat(heap.usedBytes()).isEqualTo(usedBytes);
        assertThat(Check.findings(forest)).isEmpty();
    }

    @Test
    void theMostWordsThatTheLogTakesInOneCommit() {
        int most = (LOG_BYTES - 24) / 16;
        Shard shard = heap.shard(0);
        long[] blocks = new long[most / WORDS_PER_BLOCK + 1];
        shard.commit(
                Priority.WRITE,
                commit -> Arrays.setAll(blocks, index -> Ref.address(Node.write(commit, new long[WORDS_PER_BLOCK]))));
        shard.commit(Priority.WRITE, commit -> setWords(commit, blocks, most, 1));

        assertThatThrownBy(() -> shard.commit(Priority.WRITE, commit -> setWords(commit, blocks, most + 1, 2)))
                .isInstanceOf(HeapException.class)
                .hasMessageContaining("A commit of " + (most + 1) + " words is too large");

        shard.commit(Priority.WRITE, commit -> commit.set(blocks[1], 3));
        SimulatedMedium image = medium.crash(Fault.DROP, new Random(1));
        try (Pin pin = Heap.open(image, image.options()).shard(0).pin()) {
            assertThat(pin.word(blocks[0])).isEqualTo(1);
            assertThat(pin.word(blocks[1])).isEqualTo(3);
        }
    }

    private static void setWords(Commit commit, long[] blocks, int count, long value) {
        for (int word = 0; word < count; word++) {
            commit.set(blocks[word / WORDS_PER_BLOCK] + (long) (word % WORDS_PER_BLOCK) * Long.BYTES, value);
        }
    }
}
