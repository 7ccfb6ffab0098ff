package io.cassandrapmem.node;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;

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

    /** The folders that hold the records. */
    public List<Path> recordFolders() {
        return HeapRecords.folders(dataDirectories).collect(Collectors.toList());
    }
}
