package io.cassandrapmem.art.llpl;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Lease;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.art.tree.Tree;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * Readers race with writers on real segments while blocks are freed, moved and reused. The "lasting" keys are always
 * present, each with a version that only increases. The keys between them are added and removed, so that nodes keep
 * changing size.
 */
@Timeout(value = 1800, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class RaceTest {
    private static final int SHARDS = 2;
    private static final int LASTING_KEYS = 48;
    private static final int ROWS = 8;
    private static final byte[] WIDE = {-1};

    private final AtomicIntegerArray acknowledged = new AtomicIntegerArray(LASTING_KEYS);
    private final List<Tree> trees = new ArrayList<>();
    private volatile boolean stopped;

    @Test
    void readersSeeWholeCurrentEntriesBesideTheRings(@TempDir(factory = Place.Tmpfs.class) Path directory) {
        race(directory, Place.options(Durability.PROCESS), 3, Soak.count(15_000, 500_000));
    }

    @Test
    void readersSeeWholeCurrentEntriesBesideTheLog(@TempDir(factory = Place.Disk.class) Path directory) {
        race(directory, Place.options(Durability.POWER).logBytes(1 << 20), 24, Soak.count(500, 20_000));
    }

    @Test
    void closingTurnsBusyReadersAndWritersAway(@TempDir(factory = Place.Disk.class) Path directory) throws Exception {
        for (int round = 0; round < 5; round++) {
            Heap heap = Place.open(directory, Place.options(Durability.POWER).logBytes(64 << 10));
            Forest forest = new Forest(heap);
            assertThat(Check.findings(forest)).isEmpty();
            Tree tree = forest.open(0, "tree", Priority.WRITE);
            CountDownLatch busy = new CountDownLatch(100);
            List<CompletableFuture<Void>> users = IntStream.range(0, 6)
                    .mapToObj(user -> repeat(user, random -> {
                        try (Pin pin = tree.shard().pin()) {
                            tree.put(lastingKey(user), new byte[3000]);
                            assertThat(tree.get(pin, lastingKey(user))).isNotNull();
                        } finally {
                            busy.countDown();
                        }
                    }))
                    .toList();
            busy.await();
            heap.close();
            for (CompletableFuture<Void> user : users) {
                assertThat(user.handle((done, failure) -> failure).join())
                        .hasCauseExactlyInstanceOf(HeapException.class);
            }
        }
    }

    private void race(Path directory, HeapOptions options, int writerCount, int commitsEach) {
        try (Heap heap = Place.open(directory, options.shards(SHARDS))) {
            Forest forest = new Forest(heap);
            IntStream.range(0, SHARDS).forEach(shard -> trees.add(forest.open(shard, "tree", Priority.WRITE)));
            for (int number = 0; number < LASTING_KEYS; number++) {
                treeOf(number).put(lastingKey(number), value(0));
            }
            List<CompletableFuture<Void>> others = List.of(
                    repeat(1, this::lookUp),
                    repeat(2, this::scan),
                    repeat(3, this::readWideEntry),
                    repeat(4, random -> maintain(forest, random.nextInt(SHARDS))));
            try {
                CompletableFuture.allOf(IntStream.range(0, writerCount)
                                .mapToObj(writer -> start(() -> write(writer, writerCount, commitsEach)))
                                .toArray(CompletableFuture[]::new))
                        .join();
            } finally {
                stopped = true;
                others.forEach(CompletableFuture::join);
            }
        }
        try (Heap heap = Place.open(directory, options)) {
            Forest forest = new Forest(heap);
            assertThat(Check.findings(forest)).isEmpty();
            for (int number = 0; number < LASTING_KEYS; number++) {
                assertThat(forest.find(number % SHARDS, "tree").get(lastingKey(number)))
                        .isEqualTo(value(acknowledged.get(number)));
            }
        }
    }

    /** Each lasting key has one writer. */
    private void write(int writer, int writerCount, int commits) {
        Random random = new Random(writer);
        for (int i = 0; i < commits; i++) {
            int number = writer + writerCount * random.nextInt(LASTING_KEYS / writerCount);
            int version = acknowledged.get(number) + 1;
            boolean filling = i * writerCount / 1500 % 2 == 0;
            Tree tree = treeOf(number);
            tree.shard().commit(Priority.WRITE, commit -> {
                for (int change = 0; change < 4; change++) {
                    byte[] passing = {
                        (byte) random.nextInt(4), (byte) random.nextInt(random.nextBoolean() ? 12 : 200), 0
                    };
                    if (random.nextInt(20) > 0 == filling) {
                        tree.put(commit, passing, value(random.nextInt(100)));
                    } else {
                        tree.remove(commit, passing);
                    }
                }
                tree.put(commit, lastingKey(number), value(version));
                if (random.nextInt(8) == 0) {
                    rewriteWideEntry(commit, tree, random);
                }
            });
            acknowledged.set(number, version);
        }
    }

    /** Sets the wide entry and all of its rows to the same new value. */
    private static void rewriteWideEntry(Commit commit, Tree tree, Random random) {
        Entry old = tree.get(commit, WIDE);
        Subtree rows = old == null
                ? Subtree.EMPTY
                : random.nextBoolean() ? old.subtree(0).clear(commit) : old.subtree(0);
        byte[] value = value(random.nextInt(1000));
        for (int row = 0; row < ROWS; row++) {
            rows = rows.put(commit, new byte[] {(byte) row}, value);
        }
        tree.put(commit, WIDE, value, rows);
    }

    private void lookUp(Random random) {
        int number = random.nextInt(LASTING_KEYS);
        int least = acknowledged.get(number);
        assertThat(versionIn(treeOf(number).get(lastingKey(number)))).isBetween(least, acknowledged.get(number) + 1);
    }

    private void scan(Random random) {
        int from = random.nextInt(LASTING_KEYS);
        int step = random.nextBoolean() ? SHARDS : -SHARDS;
        int expected = from;
        try (Pin pin = treeOf(from).shard().pin()) {
            Cursor cursor = treeOf(from).cursor(pin, Scan.from(lastingKey(from), true, step > 0));
            Entry previous = null;
            for (Entry entry = cursor.next(); entry != null; previous = entry, entry = cursor.next()) {
                assertThat(previous == null || entry.compareKeyTo(previous) * step > 0)
                        .isTrue();
                versionIn(entry.value());
                if (entry.key().length == 2) {
                    assertThat(entry.key()).isEqualTo(lastingKey(expected));
                    expected += step;
                }
            }
        }
        assertThat(expected < 0 || expected >= LASTING_KEYS)
                .as("reached the end")
                .isTrue();
    }

    private void readWideEntry(Random random) {
        Tree tree = trees.get(random.nextInt(SHARDS));
        Entry entry;
        Lease lease;
        try (Pin pin = tree.shard().pin()) {
            entry = tree.get(pin, WIDE);
            lease = pin.lease();
        }
        try (lease) {
            for (int row = 0; entry != null && row < ROWS; row++) {
                byte[] key = {(byte) row};
                assertThat(lease.use(() -> entry.subtree(0).get(lease, key)).value())
                        .isEqualTo(entry.value());
                Thread.yield();
            }
        }
    }

    private static void maintain(Forest forest, int shard) {
        forest.collectGarbage(shard);
        forest.defragment(shard, 1, () -> true);
    }

    private Tree treeOf(int number) {
        return trees.get(number % SHARDS);
    }

    private static byte[] lastingKey(int number) {
        return new byte[] {(byte) (number / 4), (byte) (number % 4 * 3)};
    }

    /** Returns a value whose length and bytes are derived from the version. Some values need a chain of blocks. */
    private static byte[] value(int version) {
        byte[] value = new byte[Integer.BYTES + (version % 50 == 7 ? 9000 : version % 5 * 90)];
        Arrays.fill(value, (byte) version);
        return ByteBuffer.wrap(value).putInt(version).array();
    }

    private static int versionIn(byte[] value) {
        int version = ByteBuffer.wrap(value).getInt();
        assertThat(Arrays.equals(value, value(version))).isTrue();
        return version;
    }

    private CompletableFuture<Void> repeat(long seed, Consumer<Random> step) {
        return start(() -> {
            Random random = new Random(seed);
            for (int steps = 1; !stopped; steps++) {
                step.accept(random);
                if (steps % 16 == 0) {
                    Thread.yield();
                }
            }
        });
    }

    private static CompletableFuture<Void> start(Runnable work) {
        return CompletableFuture.runAsync(work, task -> new Thread(task).start());
    }
}
