package io.cassandrapmem.memtable;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.FluentIterable;
import io.cassandrapmem.index.HeapIndex;
import io.cassandrapmem.index.LegacyIndex;
import io.cassandrapmem.sstable.SSTableExport;
import io.cassandrapmem.store.Generation;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.SerializationHeader;
import org.apache.cassandra.db.SystemKeyspace;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.internal.CassandraIndex;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.io.sstable.SSTableTxnWriter;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.service.ActiveRepairService;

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
        HeapIndex.of(memtable.table(), index).ifPresent(kept -> {
            attached.put(index.getIndexMetadata().name, kept);
            generation.indexes().attach(kept.definition, kept);
            if (index instanceof StorageAttachedIndex) {
                ((StorageAttachedIndex) index).memtableIndexManager().maybeInitializeMemtableIndex(memtable);
            }
        });
    }

    public LegacyIndex legacy(CassandraIndex index) {
        return (LegacyIndex) requireNonNull(attached.get(index.getIndexMetadata().name));
    }

    /** Gives the hidden tables the entries of rows that have just been spilled. SAI has indexed the SSTables themselves. */
    void spill() {
        for (LegacyIndex index : LegacyIndex.completeIn(memtable.table(), generation)) {
            ColumnFamilyStore hidden = index.hiddenTable();
            try (SSTableTxnWriter writer = SSTableTxnWriter.create(
                    hidden,
                    hidden.newSSTableDescriptor(hidden.getDirectories().getDirectoryForNewSSTables()),
                    Math.max(1, generation.indexes().count(index.definition)),
                    ActiveRepairService.UNREPAIRED_SSTABLE,
                    ActiveRepairService.NO_PENDING_REPAIR,
                    false,
                    SerializationHeader.makeWithoutStats(hidden.metadata()))) {
                if (SSTableExport.append(index.partitions(generation), writer::append) > 0) {
                    hidden.addSSTables(writer.finish(true));
                }
            }
        }
    }

    /** Drops the SSTables of the hidden tables if the heap has all the table's rows, and so all its entries. */
    public void dropAbsorbedEntries() {
        ColumnFamilyStore table = memtable.table();
        for (ColumnFamilyStore hidden : table.indexManager.getAllIndexColumnFamilyStores()) {
            // First, because rows reach an SSTable before their entries do.
            Set<SSTableReader> entries = hidden.getLiveSSTables();
            if (!entries.isEmpty()
                    && memtable.settle()
                    && table.getLiveSSTables().isEmpty()) {
                hidden.markObsolete(entries, OperationType.COMPACTION);
            }
        }
    }

    /** The entries of a damaged generation are not to be trusted, so its SSTables need a rebuild, also after a crash. */
    void requireRebuild() {
        LegacyIndex.completeIn(memtable.table(), generation)
                .forEach(index -> SystemKeyspace.setIndexRemoved(memtable.metadata().keyspace, index.name()));
    }

    /** SAI is told to forget a memtable only if its flush wrote an SSTable. */
    void forget() {
        FluentIterable.from(memtable.table().indexManager.listIndexes())
                .filter(StorageAttachedIndex.class)
                .forEach(index -> index.memtableIndexManager().discardMemtable(memtable));
    }
}
