package io.cassandrapmem.art.llpl;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Function;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Evicts a real heap from the page cache. */
@Timeout(value = 2, unit = TimeUnit.MINUTES)
class CacheWatchTest {
    private static final int ENTRIES = 4000;
    private static final int MADV_DONTNEED = 4;

    @TempDir(factory = Place.Disk.class)
    private Path directory;

    @Test
    void anEvictedHeapIsCachedAgainOnceItsBlocksHaveBeenRead() throws Exception {
        try (Heap heap = Place.open(directory, options())) {
            Tree tree = fill(heap);

            evict(heap);
            for (int round = 0; round < 3; round++) {
                heap.tidy();
                assertThat(heap.cacheWatch().isCached()).isFalse();
            }

            IntStream.range(0, ENTRIES).forEach(key -> tree.get(keyOf(key)));
            heap.tidy();
            assertThat(heap.cacheWatch().isCached()).isTrue();
        }
    }

    @Test
    void aReadThatMeetsTheDiskIsNoticedAndASmallHeapIsReadBack() throws Exception {
        try (Heap heap = Place.open(directory, options().keepCachedUpTo(HeapOptions.MIN_SIZE_BYTES))) {
            Tree tree = fill(heap);
            // The thread's earlier waits, for example for class files, count once.
            noteSlowRead(heap, tree);
            heap.tidy();
            noteSlowRead(heap, tree);
            assertThat(heap.cacheWatch().isCached()).isTrue();

            evict(heap);
            noteSlowRead(heap, tree);
            assertThat(heap.cacheWatch().isCached()).isFalse();

            while (!heap.cacheWatch().isCached()) {
                heap.tidy();
            }
        }
    }

    private static byte[] keyOf(int number) {
        return ByteBuffer.allocate(Integer.BYTES).putInt(number).array();
    }

    private static HeapOptions options() {
        return Place.options(Durability.PROCESS).withoutThreads();
    }

    private static Tree fill(Heap heap) {
        Tree tree = new Forest(heap).open(0, "tree", Priority.WRITE);
        IntStream.range(0, ENTRIES).forEach(key -> tree.put(keyOf(key), new byte[4000]));
        heap.tidy();
        assertThat(heap.cacheWatch().isCached()).isTrue();
        return tree;
    }

    private static void noteSlowRead(Heap heap, Tree tree) {
        long longAgoNanos = System.nanoTime() - TimeUnit.SECONDS.toNanos(1);
        assertThat(tree.get(keyOf(ENTRIES / 2))).hasSize(4000);
        heap.cacheWatch().noteRead(longAgoNanos);
    }

    /** The kernel evicts only pages that are clean and that no process has mapped in. */
    private void evict(Heap heap) throws IOException, InterruptedException {
        heap.secure();
        for (String mapping : Files.readAllLines(Path.of("/proc/self/maps"))) {
            if (mapping.contains(directory.toString())) {
                String[] bounds = mapping.split("[- ]", 3);
                long start = Long.parseUnsignedLong(bounds[0], 16);
                Object[] arguments = {start, Long.parseUnsignedLong(bounds[1], 16) - start, MADV_DONTNEED};
                assertThat(Function.getFunction("c", "madvise").invokeInt(arguments))
                        .isZero();
            }
        }
        for (Path segment : new HeapPath(directory).segments()) {
            Process dd = new ProcessBuilder("dd", "if=" + segment, "iflag=nocache", "count=0", "status=none").start();
            assertThat(dd.waitFor()).isZero();
        }
    }
}
