package io.cassandrapmem.overlay;

import org.apache.cassandra.db.PartitionRangeReadCommand;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.jspecify.annotations.Nullable;

/**
 * The memtable of a table with {@code disk_copy: true}. Cassandra logs its writes and flushes it like any of its own
 * memtables. While it is the table's current memtable, it also leads to the table's hot copy.
 */
public interface TieredMemtable extends ThrottledMemtable {
    /** Called through {@link Hooks#readHot}. */
    @Nullable
    UnfilteredRowIterator readHot(SinglePartitionReadCommand command, ReadExecutionController controller);

    /** Called through {@link Hooks#scanHot}. */
    @Nullable
    UnfilteredPartitionIterator scanHot(PartitionRangeReadCommand command, ReadExecutionController controller);
}
