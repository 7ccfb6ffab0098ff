package io.cassandrapmem.overlay;

import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.memory.MemoryIndex;

/**
 * A memtable whose rows are stored in a heap and survive a restart. Cassandra never flushes it: the rows stay until
 * they are spilled, truncated or dropped. Implementations must be thread-safe.
 */
public interface ResidentMemtable extends ThrottledMemtable {
    /** Begins a write to this memtable that also updates views. Called through {@link Hooks#viewWrite}. */
    ViewWrite newViewWrite();

    /**
     * Returns whether writes to this memtable also go to the commit log, for CDC or archiving. Called through
     * {@link Hooks#skipsCommitLog}.
     */
    boolean keepsCommitLog();

    /**
     * Returns the ordinary memtables of the table's legacy indexes, which hold the index entries of rows in SSTables.
     * Called through {@link Hooks#withIndexesOfResidents}.
     */
    Iterable<Memtable> indexMemtables();

    /**
     * Returns the index that SAI searches for this memtable's rows, in place of an index on the Java heap. Called from
     * the constructor of SAI's {@code MemtableIndex}, on the thread that switches this memtable in or attaches the
     * index to it.
     */
    MemoryIndex memoryIndex(StorageAttachedIndex index);

    /**
     * Passes this memtable to the engine, at the point where Cassandra would flush it. The memtable has been switched
     * out and its last write has ended. It stays in the table's {@code View} until the engine has spilled or removed
     * it.
     *
     * <p>Called from {@code ColumnFamilyStore.Flush.flushMemtable}, on one of the flush threads that all tables share.
     */
    void handOver();

    /**
     * Marks the factory that a schema names to get resident memtables. {@link Hooks#skipsCommitLog} ignores what such a
     * factory says about the commit log, and asks the memtable that will take the write.
     */
    interface Factory extends Memtable.Factory {
        /** Returns whether the configuration has {@code disk_copy: true}, and gives {@link TieredMemtable}s instead. */
        boolean hasDiskCopy();
    }
}
