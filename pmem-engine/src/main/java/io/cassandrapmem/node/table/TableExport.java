package io.cassandrapmem.node.table;

import com.google.common.collect.Maps;
import io.cassandrapmem.node.disk.ExportPass;
import io.cassandrapmem.node.disk.SSTableDraft;
import io.cassandrapmem.node.index.LegacyIndex;
import io.cassandrapmem.storage.store.Generation;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.db.DiskBoundaries;
import org.apache.cassandra.db.SerializationHeader;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.commitlog.IntervalSet;
import org.apache.cassandra.service.ActiveRepairService;
import org.jspecify.annotations.Nullable;

/**
 * Writes a generation of an open table into a draft, as a flush would: split among the data directories, and with the
 * table's indexes. Not thread-safe: one thread uses an export.
 */
public final class TableExport {
    private final ColumnFamilyStore cfs;
    private final Generation generation;
    private final ExportPass export;
    private final SSTableDraft draft;

    public TableExport(HeapMemtable memtable, ExportPass export, SSTableDraft draft) {
        this.cfs = memtable.cfs();
        this.generation = memtable.generation();
        this.export = export;
        this.draft = draft;
    }

    /**
     * Writes the rows, and the entries of the legacy indexes. SAI builds its index files from the rows as they are
     * written.
     *
     * @param salvage true to leave out damaged data instead of throwing. The legacy index entries of a damaged
     *     generation are not trusted, and are then not written.
     * @param commitLog the part of the commit log that the SSTables make redundant
     */
    public void write(boolean salvage, IntervalSet<CommitLogPosition> commitLog) {
        draft.write(
                "",
                salvage ? export.salvage() : export.all(),
                folderByKey(),
                writers(cfs, export.partitionCount, export.header, commitLog));
        for (LegacyIndex index : salvage ? List.<LegacyIndex>of() : LegacyIndex.completeIn(cfs, generation)) {
            ColumnFamilyStore hidden = index.hiddenTable();
            draft.write(
                    Directories.SECONDARY_INDEX_NAME_SEPARATOR + index.name(),
                    index.partitions(generation),
                    key -> null,
                    writers(
                            hidden,
                            Math.max(1, generation.indexes().count(index.definition)),
                            SerializationHeader.makeWithoutStats(hidden.metadata()),
                            IntervalSet.empty()));
        }
    }

    /**
     * Returns a function from a key to the table's folder on the disk that owns the key. The function returns null if
     * any folder will do.
     */
    private Function<DecoratedKey, @Nullable Path> folderByKey() {
        DiskBoundaries boundaries = cfs.getDiskBoundaries();
        if (boundaries.positions == null || boundaries.directories.size() == 1) {
            return key -> null;
        }
        Map<Directories.DataDirectory, Path> folders = Maps.toMap(
                boundaries.directories,
                disk -> cfs.getDirectories().getLocationForDisk(disk).toPath());
        return key -> folders.get(boundaries.getCorrectDiskForKey(key));
    }

    private static SSTableDraft.Writers writers(
            ColumnFamilyStore table,
            long partitions,
            SerializationHeader header,
            IntervalSet<CommitLogPosition> commitLog) {
        return (folder, tracker) -> table.createSSTableMultiWriter(
                table.newSSTableDescriptor(folder),
                partitions,
                ActiveRepairService.UNREPAIRED_SSTABLE,
                ActiveRepairService.NO_PENDING_REPAIR,
                false,
                commitLog,
                header,
                tracker);
    }
}
