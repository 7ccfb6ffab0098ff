package io.cassandrapmem.node.lifecycle;

import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.disk.FolderMark;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;

/** What a node's data directories say of its heaps, each by the name of its memtable configuration. */
public final class StoppedNode {
    /** Part of the log's line for a save that has failed. A node that SIGTERM drains has no other way to report the failure. */
    public static final String NOT_SAVED = "is NOT saved, and a reboot would lose it.";

    private final List<Path> dataDirectories;

    public StoppedNode(List<Path> dataDirectories) {
        this.dataDirectories = dataDirectories;
    }

    /** Has the next start make the SSTables in a table's folder the whole table, and save its rows in the heap as a snapshot. */
    public static void replaceAtNextStart(Path tableFolder) {
        FolderMark.choose(tableFolder, FolderMark.Choice.REPLACE);
    }

    /** Has the next start add the SSTables in a table's folder to the table's rows in the heap. */
    public static void mergeAtNextStart(Path tableFolder) {
        FolderMark.choose(tableFolder, FolderMark.Choice.MERGE);
    }

    /** Those that it has any record of. */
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

    /** The keyspaces that had a table in a heap at the node's last run, as far as its records say. */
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

    /** The folders that hold the records. */
    public List<Path> recordFolders() {
        return HeapRecords.folders(dataDirectories).collect(Collectors.toList());
    }
}
