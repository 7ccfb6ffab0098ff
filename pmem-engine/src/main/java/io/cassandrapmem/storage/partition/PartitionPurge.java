package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.storage.format.ExpiredCells;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import org.apache.cassandra.db.BufferClusteringBound;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.DeletionPurger;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * One <b>visit</b> of the purge to one partition. Each {@link #step} does a bounded amount of work in one commit, so
 * that writes can proceed between steps.
 *
 * <p>Invariant: a tombstone is never removed before the rows that it shadows. Each step therefore takes a window of the
 * clustering order, removes the shadowed and purgeable data from the window's rows, and purges range tombstones only
 * within that window. The partition-level deletion is purged in the last step, and only if it has not changed since the
 * first step. The listing that caused the visit is also removed in the last step, so the visit is repeated after a
 * crash.
 *
 * <p>Not thread-safe: one thread runs all steps. A visit whose step has thrown must not be continued.
 */
final class PartitionPurge {
    private static final int MIN_RETRY_SECONDS = 30;
    /**
     * The next visit is delayed by one second for each this many bytes of the partition, so that a large partition that
     * is always due is not walked continuously.
     */
    private static final int BYTES_PER_DELAY_SECOND = 4 << 20;

    private final PartitionTree tree;
    private final byte[] listing;
    private final byte[] key;
    private final PurgeRules rules;
    /** Where the next step's window starts. */
    private ClusteringBound<?> start = BufferClusteringBound.BOTTOM;

    private DeletionTime deletionAtStart = DeletionTime.LIVE;
    private boolean done;

    PartitionPurge(PartitionTree tree, byte[] listing, PurgeRules rules) {
        this.tree = tree;
        this.listing = listing;
        this.key = PurgeQueue.partitionOf(listing);
        this.rules = rules;
    }

    boolean isDone() {
        return done;
    }

    void step(Commit commit) {
        assert !done : "The visit has finished";
        RowFormat format = tree.table.format();
        TableMetadata metadata = format.metadata();
        PartitionEdit edit = new PartitionEdit(commit, tree, key, format);
        edit.sweepFoldsDeltas = rules.foldsDeltas();
        DeletionPurger purger = rules.onlyRepaired() && !tree.table.repairs().isRepaired(key, edit.header.round)
                ? (timestamp, deletionSecond) -> false
                : rules.purgerFor(Keys.decodePartition(key, metadata.partitioner));
        TimeBounds keptTimes = new TimeBounds();
        UnaryOperator<@Nullable Row> purge = row -> {
            Row kept = row == null
                    ? null
                    : ExpiredCells.withoutValues(row, rules.nowSecond())
                            .purge(purger, rules.nowSecond(), metadata.enforceStrictLiveness());
            if (kept != null) {
                keptTimes.add(kept);
            }
            return kept;
        };

        boolean isFirstStep = start.isBottom();
        if (isFirstStep) {
            edit.unlistExcept(listing);
            deletionAtStart = edit.header.deletion;
            edit.sweepStatic(purge);
        }

        BoundedSlice<RangeTombstone> ranges = BoundedSlice.ofRanges(
                edit.content.ranges(Slice.make(start, BufferClusteringBound.TOP), false),
                BoundedSlice.Budget.BACKGROUND.maxItems);
        ClusteringBound<?> end = ranges.reachesEnd
                ? BufferClusteringBound.TOP
                : ranges.last().deletedSlice().end();
        end = sweepRows(edit, end, purge);
        for (RangeTombstone range : ranges.items) {
            purgeRange(edit, range, Slice.make(start, end), purger, metadata.comparator, keptTimes);
        }

        done = end.isTop();
        if (done) {
            if (edit.header.deletion.equals(deletionAtStart) && purger.shouldPurge(deletionAtStart)) {
                edit.header.deletion = DeletionTime.LIVE;
            }
            keptTimes.add(edit.header.deletion);
        } else {
            start = end.invert();
        }
        relist(edit, keptTimes);
        edit.save();
        byte lane = PurgeQueue.laneOf(listing);
        long second = PurgeQueue.secondOf(listing);
        if (done && second != (lane == PurgeQueue.EXPIRY ? edit.header.expirySecond : edit.header.tombstoneSecond)) {
            tree.queue.move(commit, lane, key, second, TimeBounds.NEVER);
        } else if (!done && isFirstStep) {
            // A write may have moved the listing since it was read, and this step has removed the moved listing.
            tree.queue.move(commit, lane, key, TimeBounds.NEVER, second);
        }
    }

    /**
     * Purges the rows from {@link #start} to {@code end}. Returns the actual end of the window, which is before
     * {@code end} if the rows exceed one commit's budget.
     */
    private ClusteringBound<?> sweepRows(
            PartitionEdit edit, ClusteringBound<?> end, UnaryOperator<@Nullable Row> purge) {
        BoundedSlice<Row> rows = edit.content.firstRows(Slice.make(start, end), BoundedSlice.Budget.BACKGROUND);
        rows.items.forEach(row -> edit.sweep(row, purge));
        return rows.reachesEnd ? end : Slice.make(rows.last().clustering()).end();
    }

    private static void purgeRange(
            PartitionEdit edit,
            RangeTombstone range,
            Slice window,
            DeletionPurger purger,
            ClusteringComparator comparator,
            TimeBounds keptTimes) {
        Slice slice = range.deletedSlice();
        if (!PartitionContent.overlap(comparator, slice, window)) {
            return;
        }
        if (edit.isShadowed(range)) {
            edit.content.remove(range);
        } else if (purger.shouldPurge(range.deletionTime()) && comparator.compare(slice.start(), window.start()) >= 0) {
            edit.content.remove(range);
            if (comparator.compare(slice.end(), window.end()) > 0) {
                edit.content.put(
                        new RangeTombstone(Slice.make(window.end().invert(), slice.end()), range.deletionTime()));
            }
        } else {
            keptTimes.add(range.deletionTime());
        }
    }

    /**
     * Lists the partition for its next visit, based on the times of the data that this step has kept. A tombstone that
     * was kept although it is past its grace period is waiting for something else, such as the compaction of an SSTable
     * with older data. The longer it is overdue, the less often it is retried.
     */
    private void relist(PartitionEdit edit, TimeBounds keptTimes) {
        long delaySeconds = edit.rawBytes() / BYTES_PER_DELAY_SECOND;
        long gcBefore = rules.gcBeforeSecond();
        long overdue = gcBefore - keptTimes.tombstoneSecond;
        long tombstoneSecond = Math.max(
                keptTimes.tombstoneSecond,
                gcBefore + (overdue > 0 ? Math.max(delaySeconds, retrySeconds(overdue)) : delaySeconds));
        edit.listNoLaterThan(Math.max(keptTimes.expirySecond, rules.nowSecond() + 1 + delaySeconds), tombstoneSecond);
    }

    private static long retrySeconds(long overdueSeconds) {
        return Math.min(Math.max(MIN_RETRY_SECONDS, overdueSeconds / 4), TimeUnit.HOURS.toSeconds(6));
    }
}
