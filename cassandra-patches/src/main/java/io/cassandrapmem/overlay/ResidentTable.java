package io.cassandrapmem.overlay;

import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.service.snapshot.TableSnapshot;
import org.apache.cassandra.utils.EstimatedHistogram;
import org.apache.cassandra.utils.Pair;
import org.jspecify.annotations.Nullable;

/** The heap's part in what Cassandra does with a table. Each default is the part of a table that is not in a heap. */
public interface ResidentTable {
    ResidentTable NONE = new ResidentTable() {};

    /** Keeps purge and absorb away from the table. */
    default Pause pause() {
        return Pause.NONE;
    }

    /** Cassandra's part of a TRUNCATE. */
    interface Truncate {
        /**
         * Switches the memtables, takes the snapshot, commits, and removes the SSTables that are left.
         *
         * @param flush whether the memtables must be flushed and not dumped, so that a failure before the commit loses no row
         * @param commit is called with the time of truncation when the rows may go
         */
        void run(boolean flush, LongConsumer commit);
    }

    /**
     * Runs a TRUNCATE.
     *
     * @param snapshot whether the TRUNCATE takes a snapshot
     */
    default void truncate(boolean snapshot, Truncate truncation) {
        truncation.run(false, truncatedAtMillis -> {});
    }

    /** Called when a DROP begins, before its snapshot. */
    default void beginDrop() {}

    /** Called when the node lets go of the table, before Cassandra deletes any SSTables. It does not fail for a file error. */
    default void unload(boolean dropData) {}

    /**
     * Takes a snapshot.
     *
     * @param snapshot Cassandra's part, which links the SSTables, has its argument write the heap's rows, and lists both
     * @return null if the table is being dropped and its snapshot has to wait
     */
    default @Nullable TableSnapshot snapshot(
            String tag, Instant creationTime, Function<Supplier<List<Descriptor>>, TableSnapshot> snapshot) {
        return snapshot.apply(List::of);
    }

    /** Waits until each spill of the table has ended or failed. */
    default void awaitSpills() {}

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

    /** Reads all of it, and throws at the first damage, which it reports to {@code disk_failure_policy} only if asked to. */
    default void verify(boolean invokeFailurePolicy) {}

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
