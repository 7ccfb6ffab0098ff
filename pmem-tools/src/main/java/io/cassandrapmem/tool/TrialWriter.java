package io.cassandrapmem.tool;

import com.google.common.primitives.Longs;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.host.HeapSite;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Random;

/**
 * The process that a {@link HeapTrial} kills. The process makes numbered writes, which go round a fixed set of keys,
 * and prints the number of each write once the heap has acknowledged it.
 */
final class TrialWriter {
    static final long SIZE_BYTES = 64 << 20;
    static final int KEYS = 2048;

    /** Values of up to two blocks, so that commits of several blocks are cut off too. */
    private static final int MOST_VALUE_BYTES = 6000;

    private TrialWriter() {}

    /** Takes the heap's directory and the number of the first write. Ends when nobody reads the output any more. */
    public static void main(String[] args) throws IOException {
        try (Heap heap = open(new HeapPath(Path.of(args[0])))) {
            Tree tree = treeOf(new Forest(heap));
            for (long write = Long.parseLong(args[1]); !System.out.checkError(); write++) {
                tree.put(keyOf(write), valueOf(write));
                System.out.println(write);
            }
        }
    }

    static Heap open(HeapPath path) throws IOException {
        return Heap.open(
                LlplMedium.open(path), new HeapOptions(SIZE_BYTES).durability(new HeapSite(path).bestDurability()));
    }

    static Tree treeOf(Forest forest) {
        return forest.open(0, "trial", Priority.WRITE);
    }

    static byte[] keyOf(long write) {
        return Longs.toByteArray(write % KEYS);
    }

    static byte[] valueOf(long write) {
        Random random = new Random(write);
        byte[] value = new byte[Long.BYTES + random.nextInt(MOST_VALUE_BYTES)];
        random.nextBytes(value);
        return value;
    }
}
