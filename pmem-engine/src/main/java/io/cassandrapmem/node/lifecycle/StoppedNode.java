package io.cassandrapmem.node.lifecycle;

import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.disk.FolderMark;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;

/**
 * Gives the tools access to the records of a stopped node's heaps in its data directories. A heap is identified by the
 * name of its memtable configuration. This class has no mutable state.
 */
public final class StoppedNode {
    /**
     * Part of the line that is logged when saving a heap fails. A node that is drained by SIGTERM can report the
     * failure only through its log.
     */
    public static final String NOT_SAVED = "is NOT saved, and a reboot would lose it.";

    private final List<Path> dataDirectories;

    public StoppedNode(List<Path> dataDirectories) {
        this.dataDirectories = dataDirectories;
    }

    /**
     * Instructs the next start to replace the table's rows with the SSTables in the table's folder, and to save the
     * rows that were in the heap as a snapshot.
     */
    public static void replaceAtNextStart(Path tableFolder) {
        FolderMark.choose(tableFolder, FolderMark.Choice.REPLACE);
    }

    /** Instructs the next start to add the SSTables in a table's folder to the table's rows in the heap. */
    public static void mergeAtNextStart(Path tableFolder) {
        FolderMark.choose(tableFolder, FolderMark.Choice.MERGE);
    }

    /** Returns the names of all the heaps that the data directories have a record of. */
    public List<String> heaps() {
        return HeapRecords.known(dataDirectories);
    }

    public List<String> heapsWithRows() {
        return HeapRecords.occupied(dataDirectories);
    }

    public List<String> heapsAwaitingRefill() {
        return heaps().stream()
                .filter(name -> new HeapRecords(name, dataDirectories).awaitsRefill())
                .collect(Collectors.toList());
    }

    /** Returns the keyspaces that had a table in the given heap when the node last ran, according to the ledgers. */
    public List<String> keyspacesIn(String heap) {
        return HeapRecords.tablesWithLedger(dataDirectories).stream()
                .map(id -> new FileLedger(HeapRecords.locate(id + FileLedger.SUFFIX, dataDirectories))
                        .recordedOwner(dataDirectories))
                .filter(table -> table.heapName().equals(heap))
                .map(table -> StringUtils.substringBefore(table.tableName(), "."))
                .distinct()
                .sorted()
                .collect(Collectors.toList());
    }

    /** Returns the existing {@code pmem-heaps} folders. */
    public List<Path> recordFolders() {
        return HeapRecords.folders(dataDirectories).collect(Collectors.toList());
    }
}
