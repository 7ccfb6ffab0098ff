package io.cassandrapmem.node;

import io.cassandrapmem.disk.FileLedger;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;

/** What a node's data directories say of its heaps, each by the name of its memtable configuration. */
public final class StoppedNode {
    private final List<Path> dataDirectories;

    public StoppedNode(List<Path> dataDirectories) {
        this.dataDirectories = dataDirectories;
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
