package io.cassandrapmem.bench;

import com.intel.pmem.llpl.AnyHeap;
import com.intel.pmem.llpl.TransactionalHeap;
import com.intel.pmem.llpl.util.ConcurrentLongART;
import java.lang.reflect.Method;
import java.nio.file.Path;

/** LLPL's tree on a transactional heap, which is the only kind of LLPL heap on which a put is atomic. */
final class LlplIndex implements Index {
    private static final long HEAP_BYTES = 256 << 20;

    private final TransactionalHeap heap;
    private final ConcurrentLongART tree;

    LlplIndex(Path directory) {
        // Without these variables, PMDK calls msync on tmpfs and takes page faults during the measurement. The heap of
        // art-index does neither.
        requireEnvironment("PMEM_IS_PMEM_FORCE", "1");
        requireEnvironment("PMEMOBJ_CONF", "prefault.at_create=1");
        heap = TransactionalHeap.createHeap(directory.resolve("llpl").toString(), HEAP_BYTES);
        tree = new ConcurrentLongART(heap, SHARDS);
    }

    @Override
    public void put(byte[] key, long value) {
        tree.put(key, value);
    }

    @Override
    public long get(byte[] key) {
        return tree.get(key);
    }

    /**
     * Unmaps the heap by reflection, because LLPL has no public method for that. A file that is still mapped would keep
     * its memory after it is deleted.
     */
    @Override
    public void close() {
        try {
            Method close = AnyHeap.class.getDeclaredMethod("close");
            close.setAccessible(true);
            close.invoke(heap);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("This LLPL is not version 1.2.0", e);
        }
    }

    private static void requireEnvironment(String name, String value) {
        if (!value.equals(System.getenv(name))) {
            throw new IllegalStateException("The comparison would be unfair to LLPL. Set " + name + "=" + value + ".");
        }
    }
}
