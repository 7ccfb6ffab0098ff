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

/**
 * Applies Cassandra's operations on a table to the table's rows in the heap. Cassandra gets an instance from
 * {@link Hooks#table}, on any thread. The default methods describe a table that is not in a heap.
 */
public interface ResidentTable {
    ResidentTable NONE = new ResidentTable() {};

    /**
     * Begins a cleanup, which lasts until the result is closed. Meanwhile the engine neither purges the table nor
     * absorbs its SSTables. Called from {@code ColumnFamilyStore.forceCleanup}, on a JMX thread.
     */
    default Pause pause() {
        return Pause.NONE;
    }

    /** Cassandra's part of a TRUNCATE. */
    interface Truncate {
        /**
         * Switches the memtables, takes the snapshot, calls {@code commit}, and removes the remaining SSTables.
         *
         * @param flush whether Cassandra must flush the memtables instead of discarding them, so that a failure before
         *     the commit loses no row
         * @param commit is called after the snapshot with the time of truncation in milliseconds, and removes the rows
         *     of a table that is in a heap
         */
        void run(boolean flush, LongConsumer commit);
    }

    /**
     * Runs a TRUNCATE. Called from {@code ColumnFamilyStore.truncateBlocking} and
     * {@code truncateBlockingWithoutSnapshot}; for a client's TRUNCATE, on a thread of the mutation stage.
     *
     * @param snapshot whether the TRUNCATE takes a snapshot
     */
    default void truncate(boolean snapshot, Truncate truncation) {
        truncation.run(false, truncatedAtMillis -> {});
    }

    /**
     * Stops the engine's background work on a table that is being dropped. Called from
     * {@code ColumnFamilyStore.onTableDropped}, on the thread that applies the schema change, before the DROP takes its
     * snapshot.
     */
    default void beginDrop() {}

    /**
     * Detaches the table from the engine. Does not throw for a file error. Called from
     * {@code ColumnFamilyStore.invalidate}, on the thread that applies the schema change, before Cassandra deletes any
     * SSTables.
     *
     * @param dropData whether the table's rows are to be deleted
     */
    default void unload(boolean dropData) {}

    /**
     * Takes a snapshot that includes the heap's rows. Called from {@code ColumnFamilyStore.snapshotWithoutMemtable} for
     * every snapshot that is not ephemeral, on the thread that wants the snapshot: a JMX thread, or the thread that
     * runs a TRUNCATE, a DROP or a compaction.
     *
     * @param snapshot Cassandra's part of the work. It links the table's SSTables, calls the supplier to have the
     *     heap's rows written as further SSTables, and lists both sets in the manifest.
     * @return the snapshot, or null if it failed during a DROP. The engine then keeps the rows, and writes the snapshot
     *     later.
     */
    default @Nullable TableSnapshot snapshot(
            String tag, Instant creationTime, Function<Supplier<List<Descriptor>>, TableSnapshot> snapshot) {
        return snapshot.apply(List::of);
    }

    /**
     * Waits until each spill of the table has ended or failed, and applies the guardrails of a flush. Called from
     * {@code ColumnFamilyStore.forceBlockingFlush} for {@code nodetool flush}, on a JMX thread.
     */
    default void flush() {}

    /**
     * Opens a {@link Capture} of the table, which the caller must close. Called from:
     *
     * <ul>
     *   <li>{@code CassandraStreamManager.createOutgoingStreams}, on the thread that builds a stream plan or prepares a
     *       peer's stream request;
     *   <li>{@code CassandraTableRepairManager.getValidationIterator}, on a validation thread;
     *   <li>{@code ViewBuilderTask.call}, on a view build thread.
     * </ul>
     */
    default Capture capture() {
        return Capture.NONE;
    }

    /**
     * Removes from the heap the partitions that the node does not own. Called from
     * {@code ColumnFamilyStore.forceCleanup}, on a JMX thread.
     *
     * @return false if nothing was removed because the node has pending ranges; the caller then aborts the cleanup
     */
    default boolean cleanUp() {
        return true;
    }

    /**
     * Purges every partition now, whether or not it is due for a purge. Called from
     * {@code ColumnFamilyStore.forceMajorCompaction} and {@code garbageCollect}, on a JMX thread.
     *
     * @param type the kind of operation that the progress is reported as
     */
    default void compact(OperationType type) {}

    /**
     * Purges the partitions in the ranges now. Called from {@code ColumnFamilyStore.forceCompactionForTokenRange} and
     * {@code forceCompactionForTokenRanges}, on a JMX thread.
     */
    default void compactRanges(Collection<Range<Token>> ranges) {}

    /**
     * Purges the given partitions now. Called from {@code ColumnFamilyStore.forceCompactionForKey} and
     * {@code forceCompactionKeysIgnoringGcGrace}, on a JMX thread.
     */
    default void compactKeys(Collection<DecoratedKey> keys) {}

    /**
     * Reads all the table's data in the heap, and throws at the first damage. Called from
     * {@code ColumnFamilyStore.verify}, on a JMX thread.
     *
     * @param invokeFailurePolicy whether damage is also reported to {@code disk_failure_policy}
     */
    default void verify(boolean invokeFailurePolicy) {}

    /**
     * Drops the table's damaged data from the heap, and keeps the rest. Called from {@code ColumnFamilyStore.scrub}, on
     * a JMX thread.
     */
    default void scrub() {}

    /**
     * Estimates how many of the table's partitions in the range are in the heap. Called from
     * {@code ColumnFamilyStore.estimatedKeysForRange} on any thread, and from the constructor of
     * {@code CassandraValidationIterator} on a validation thread.
     */
    default long estimatePartitions(Range<Token> range) {
        return 0;
    }

    /**
     * Adds the heap's partitions to the size estimate of a range. Called from {@code SizeEstimatesRecorder}, on the
     * {@code OptionalTasks} thread.
     *
     * @param ofSSTables the number of partitions in the SSTables, and their mean size in bytes
     * @return the same two figures for the SSTables and the heap together
     */
    default Pair<Long, Long> addEstimate(Range<Token> range, Pair<Long, Long> ofSSTables) {
        return ofSSTables;
    }

    /**
     * Returns a sample of the heap's partition keys in the range: one in every {@code min_index_interval}, as in an
     * SSTable's index summary. Called from {@code ColumnFamilyStore.keySamples}, on a JMX thread or a validation
     * thread.
     */
    default List<DecoratedKey> keySamples(Range<Token> range) {
        return List.of();
    }

    /**
     * Estimates the sizes in bytes of the partitions in the heap. Called from the gauges of {@code TableMetrics}, on
     * the thread that reads the metric.
     */
    default EstimatedHistogram partitionSizes() {
        return new EstimatedHistogram();
    }

    /**
     * Estimates the numbers of cells of the partitions in the heap. Called from a gauge of {@code TableMetrics}, on the
     * thread that reads the metric.
     */
    default EstimatedHistogram cellCounts() {
        return new EstimatedHistogram();
    }

    /**
     * Estimates the uncompressed bytes in the heap that incremental repair has covered. Called from the gauges of
     * {@code TableMetrics}, on the thread that reads the metric.
     */
    default long repairedBytes() {
        return 0;
    }

    /** As {@link #repairedBytes}, for all other bytes in the heap. */
    default long unrepairedBytes() {
        return 0;
    }

    /**
     * Returns the commit log position up to which the table's entries must not be replayed. Their rows may since have
     * been deleted and the tombstones purged, so a replay would bring deleted rows back. Called from
     * {@code CommitLogReplayer.construct}, normally on the main thread at start.
     *
     * @return {@link CommitLogPosition#NONE} if any entry may be replayed
     */
    default CommitLogPosition replayFloor() {
        return CommitLogPosition.NONE;
    }
}
