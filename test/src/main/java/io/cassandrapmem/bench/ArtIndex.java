package io.cassandrapmem.bench;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.CRC32C;

/**
 * The trees of art-index as the engine uses them: each shard has one tree, a hash of the key chooses the shard, and
 * each put is one commit.
 */
final class ArtIndex implements Index {
    private final Heap heap;
    private final Tree[] trees = new Tree[SHARDS];

    ArtIndex(Path directory) {
        // On tmpfs this durability makes the same cache-line flushes as `power` does on persistent memory.
        HeapOptions options =
                new HeapOptions(1L << 30).durability(Durability.PROCESS).shards(SHARDS);
        heap = Heap.open(LlplMedium.open(new HeapPath(directory)), options);
        Forest forest = new Forest(heap);
        Arrays.setAll(trees, shard -> forest.open(shard, "benchmark", Priority.WRITE));
    }

    @Override
    public void put(byte[] key, long value) {
        treeOf(key).put(key, ByteBuffer.allocate(Long.BYTES).putLong(value).array());
    }

    @Override
    public long get(byte[] key) {
        byte[] value = treeOf(key).get(key);
        return value == null ? 0 : ByteBuffer.wrap(value).getLong();
    }

    @Override
    public void close() {
        heap.close();
    }

    private Tree treeOf(byte[] key) {
        CRC32C crc = new CRC32C();
        crc.update(key);
        return trees[(int) ((crc.getValue() * SHARDS) >>> Integer.SIZE)];
    }
}
