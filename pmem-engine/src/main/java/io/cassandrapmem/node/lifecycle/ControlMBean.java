package io.cassandrapmem.node.lifecycle;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What {@code pmemtool} asks of a running node. Tables are named {@code keyspace.table}. */
public interface ControlMBean {
    String NAME = "io.cassandrapmem:type=Control";

    /** The tables that are in a heap. */
    List<String> getTables();

    /** The rows of {@code system_pmem.heaps}. */
    List<Map<String, @Nullable Object>> getHeapFigures();

    /** The rows of {@code system_pmem.tables}. */
    List<Map<String, @Nullable Object>> getTableFigures();

    /** The rows of {@code system_pmem.jobs}. */
    List<Map<String, @Nullable Object>> getJobFigures();

    /** Moves a table's rows to SSTables, where they stay until {@link #absorb}. Later writes still go to the heap. */
    void spill(String table);

    /** Moves a table's SSTables into the heap. */
    void absorb(String table);

    /**
     * Replaces a table's rows on this node with those of a snapshot. Returns the tag of a new snapshot that has the former rows.
     *
     * @param snapshot a tag, or the full path of a folder with SSTables
     */
    String restore(String table, String snapshot);

    /** Has a node that was started out of service join the ring and serve clients, unless a repair is due after a reset. */
    void join();

    /** The same, although a repair is due. */
    void joinIncomplete();

    /** About how many bytes a spill under way has yet to write. */
    long bytesToSpill(String table);

    /** About how many bytes of a table's SSTables an absorb has yet to read. */
    long bytesToAbsorb(String table);
}
