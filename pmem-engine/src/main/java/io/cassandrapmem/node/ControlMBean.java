package io.cassandrapmem.node;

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

    /** Moves a table's rows to SSTables, where they stay until {@link #absorb}. Later writes still go to the heap. */
    void spill(String table);

    /** Moves a table's SSTables into the heap. */
    void absorb(String table);

    /** Has a node that was started out of service join the ring, and serve clients. */
    void join();

    /** About how many bytes a spill under way has yet to write. */
    long bytesToSpill(String table);

    /** About how many bytes of a table's SSTables an absorb has yet to read. */
    long bytesToAbsorb(String table);
}
