package io.cassandrapmem.node.lifecycle;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The operations that {@code pmemtool} calls on a running node. Tables are named {@code keyspace.table}. */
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
     * Replaces a table's rows on this node with the rows of a snapshot.
     *
     * @param snapshot a tag, or the full path of a folder with SSTables
     * @return the tag of a new snapshot that holds the table's previous rows
     */
    String restore(String table, String snapshot);

    /**
     * Makes a node that was started out of service join the ring and serve clients.
     *
     * @throws IllegalStateException if a table still needs a repair after a heap reset, or if joining fails
     */
    void join();

    /** Like {@link #join}, but joins even if tables still need a repair. */
    void joinIncomplete();

    /**
     * Makes a node that was started out of service repair the tables that lack rows, and then join the ring. The work
     * goes on in the background, as a job of the kind {@code refill}.
     *
     * @return false if the node is in service already
     * @throws IllegalStateException if a table that lacks rows has no other replica
     */
    boolean beginRefill();

    /** All tables and views outside the system keyspaces. */
    List<String> getUserTables();

    /**
     * Flushes a table, samples its SSTables, and returns these figures: {@code keyspace_name}, {@code table_name},
     * {@code sstable_bytes}, {@code heap_bytes} and {@code kept_in_sstables_because}.
     */
    Map<String, @Nullable Object> estimate(String table);

    /**
     * Raises the size of a memtable configuration's heap, until the node's next start.
     *
     * @return the bytes that the heap can now hold
     */
    long resize(String heap, long sizeBytes);

    /** Returns the approximate bytes that the table's spills have yet to write. */
    long bytesToSpill(String table);

    /** Returns the approximate bytes of the table's SSTables that an absorb has yet to read. */
    long bytesToAbsorb(String table);
}
