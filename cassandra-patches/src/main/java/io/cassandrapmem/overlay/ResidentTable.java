package io.cassandrapmem.overlay;

import java.util.Collection;
import java.util.List;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.utils.EstimatedHistogram;
import org.apache.cassandra.utils.Pair;

/** The heap's part in what Cassandra does with a table. Each default is the part of a table that is not in a heap. */
public interface ResidentTable {
    ResidentTable NONE = new ResidentTable() {};

    /** Also pauses the table's views. */
    default Pause pause() {
        return Pause.NONE;
    }

    default Capture capture() {
        return Capture.NONE;
    }

    /** Removes the partitions that the node does not own. Returns false if it may not. */
    default boolean cleanUp() {
        return true;
    }

    /** Purges every partition now, whether or not it is listed as due. */
    default void compact(OperationType type) {}

    default void compactRanges(Collection<Range<Token>> ranges) {}

    default void compactKeys(Collection<DecoratedKey> keys) {}

    /** Reads all of it, and throws at the first damage. */
    default void verify() {}

    /** Drops what is damaged, and keeps the rest. */
    default void scrub() {}

    default long estimatePartitions(Range<Token> range) {
        return 0;
    }

    /** Adds the heap's share to a count of partitions and their mean size. */
    default Pair<Long, Long> addEstimate(Range<Token> range, Pair<Long, Long> ofSSTables) {
        return ofSSTables;
    }

    /** One key in {@code min_index_interval}, as an SSTable's summary has them. */
    default List<DecoratedKey> keySamples(Range<Token> range) {
        return List.of();
    }

    default EstimatedHistogram partitionSizes() {
        return new EstimatedHistogram();
    }

    default EstimatedHistogram cellCounts() {
        return new EstimatedHistogram();
    }

    /** The position up to which its entries must not be replayed: their rows may have been deleted and purged since. */
    default CommitLogPosition replayFloor() {
        return CommitLogPosition.NONE;
    }
}
