package io.cassandrapmem.node.table;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.FluentIterable;
import com.google.common.collect.Iterables;
import io.cassandrapmem.node.index.HeapIndex;
import io.cassandrapmem.node.index.LegacyIndex;
import io.cassandrapmem.storage.store.Generation;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.db.lifecycle.LifecycleTransaction;
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.internal.CassandraIndex;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.io.sstable.format.SSTableReader;

/**
 * Connects a table's secondary indexes to one of its memtables, from the memtable's creation until its removal.
 *
 * <p>Thread-safe: indexes are attached while the table opens or under the monitor of its tracker, and queries read the
 * concurrent map of attached indexes without a lock.
 */
public final class MemtableIndexes {
    private final HeapMemtable memtable;
    private final Generation generation;
    /** The attached indexes, by name. */
    private final Map<String, HeapIndex> attached = new ConcurrentHashMap<>();

    MemtableIndexes(HeapMemtable memtable, Generation generation) {
        this.memtable = memtable;
        this.generation = generation;
    }

    /**
     * Attaches an index to the generation, so that writes maintain the index if the generation has all its entries.
     * Does nothing for a kind of index that a heap cannot store.
     */
    public void attach(Index index) {
        HeapIndex.of(memtable.cfs(), index).ifPresent(heapIndex -> {
            attached.put(index.getIndexMetadata().name, heapIndex);
            generation.indexes().attach(heapIndex.definition, heapIndex);
            registerWithSai(index);
        });
    }

    /** Registers this memtable with each attached SAI index, so that SAI queries search the generation. */
    public void registerWithSai() {
        memtable.cfs().indexManager.listIndexes().stream()
                .filter(index -> attached.containsKey(index.getIndexMetadata().name))
                .forEach(this::registerWithSai);
    }

    private void registerWithSai(Index index) {
        if (index instanceof StorageAttachedIndex) {
            ((StorageAttachedIndex) index).memtableIndexManager().maybeInitializeMemtableIndex(memtable);
        }
    }

    /** Returns the heap's form of a legacy index, which must have been attached. */
    public LegacyIndex legacy(CassandraIndex index) {
        return (LegacyIndex) requireNonNull(attached.get(index.getIndexMetadata().name));
    }

    /**
     * Removes the SSTables of the legacy indexes' hidden tables if this generation holds all the table's rows, and
     * therefore all the index entries.
     */
    void dropAbsorbedEntries() {
        PmemTable table = memtable.table();
        for (ColumnFamilyStore hidden : memtable.cfs().indexManager.getAllIndexColumnFamilyStores()) {
            // Read these SSTables before the view. A spill adds SSTables to the hidden table while its generation is
            // still in the view. So if the set includes a spill's SSTables, the view shows that spill's generation or
            // its rows' SSTables, and nothing is removed.
            Set<SSTableReader> entries = hidden.getLiveSSTables();
            View view = memtable.cfs().getTracker().getView();
            if (!entries.isEmpty()
                    && view.liveSSTables().isEmpty()
                    && Iterables.elementsEqual(view.getAllMemtables(), List.of(memtable))) {
                table.gate.tryTurn(() -> {
                    try (LifecycleTransaction claim =
                            hidden.getTracker().tryModify(entries, OperationType.COMPACTION)) {
                        if (claim != null) {
                            table.removal.removeSSTables(hidden, entries);
                        }
                    }
                });
            }
        }
    }

    /**
     * Unregisters this memtable from the SAI indexes. Cassandra does that only for a memtable whose flush wrote an
     * SSTable.
     */
    void forget() {
        FluentIterable.from(memtable.cfs().indexManager.listIndexes())
                .filter(StorageAttachedIndex.class)
                .forEach(index -> index.memtableIndexManager().discardMemtable(memtable));
    }
}
