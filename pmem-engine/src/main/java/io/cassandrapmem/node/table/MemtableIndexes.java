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

/** Ties a table's indexes to one of its memtables, from its making to its spill. */
public final class MemtableIndexes {
    private final HeapMemtable memtable;
    private final Generation generation;
    private final Map<String, HeapIndex> attached = new ConcurrentHashMap<>();

    MemtableIndexes(HeapMemtable memtable, Generation generation) {
        this.memtable = memtable;
        this.generation = generation;
    }

    public void attach(Index index) {
        HeapIndex.of(memtable.cfs(), index).ifPresent(kept -> {
            attached.put(index.getIndexMetadata().name, kept);
            generation.indexes().attach(kept.definition, kept);
            showToSai(index);
        });
    }

    /** Has SAI search the generation with each index that is attached. */
    public void showToSai() {
        memtable.cfs().indexManager.listIndexes().stream()
                .filter(index -> attached.containsKey(index.getIndexMetadata().name))
                .forEach(this::showToSai);
    }

    private void showToSai(Index index) {
        if (index instanceof StorageAttachedIndex) {
            ((StorageAttachedIndex) index).memtableIndexManager().maybeInitializeMemtableIndex(memtable);
        }
    }

    public LegacyIndex legacy(CassandraIndex index) {
        return (LegacyIndex) requireNonNull(attached.get(index.getIndexMetadata().name));
    }

    /** Drops the SSTables of the hidden tables if this generation has all the table's rows, and so all its entries. */
    void dropAbsorbedEntries() {
        PmemTable table = memtable.table();
        for (ColumnFamilyStore hidden : memtable.cfs().indexManager.getAllIndexColumnFamilyStores()) {
            // First, because a spill adds its entries while its generation is still in view.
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

    /** SAI is told to forget a memtable only if its flush wrote an SSTable. */
    void forget() {
        FluentIterable.from(memtable.cfs().indexManager.listIndexes())
                .filter(StorageAttachedIndex.class)
                .forEach(index -> index.memtableIndexManager().discardMemtable(memtable));
    }
}
