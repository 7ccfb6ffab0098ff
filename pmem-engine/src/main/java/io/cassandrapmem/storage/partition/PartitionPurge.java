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
 * One visit of the purge to one partition, in commits of bounded size with writes in between.
 *
 * <p>A tombstone must never go before the rows that it shadows. So each commit takes a window of the clustering order, sweeps
 * its rows, and purges range tombstones within that window only. The partition's own deletion goes last, and only if it
 * was there from the start. The listing that caused the visit goes last too, so a crash repeats the visit.
 */
final class PartitionPurge {
    private static final int MIN_RETRY_SECONDS = 30;
    /** A partition rests a second for each of these, so that a large one that is always due is not always being walked. */
    private static final int BYTES_PER_RESTING_SECOND = 4 << 20;

    private final PartitionTree tree;
    private final byte[] listing;
    private final byte[] key;
    private final PurgeRules rules;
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
        RowFormat format = tree.table.format();
        TableMetadata metadata = format.metadata();
        PartitionEdit edit = new PartitionEdit(commit, tree, key, format);
        DeletionPurger purger = rules.onlyRepaired() && !tree.table.repairs().isRepaired(key, edit.header.round)
                ? (timestamp, deletionSecond) -> false
                : rules.purgerFor(Keys.decodePartition(key, metadata.partitioner));
        TimeBounds left = new TimeBounds();
        UnaryOperator<@Nullable Row> purge = row -> {
            Row kept = row == null
                    ? null
                    : ExpiredCells.withoutValues(row, rules.nowSecond())
                            .purge(purger, rules.nowSecond(), metadata.enforceStrictLiveness());
            if (kept != null) {
                left.add(kept);
            }
            return kept;
        };

        if (start.isBottom()) {
            edit.unlistExcept(listing);
            deletionAtStart = edit.header.deletion;
            edit.sweepStatic(purge);
        }

        BoundedSlice<RangeTombstone> ranges = BoundedSlice.ofRanges(
                edit.content.ranges(Slice.make(start, BufferClusteringBound.TOP), false),
                BoundedSlice.Taker.BACKGROUND.maxItems);
        ClusteringBound<?> end = ranges.isLast
                ? BufferClusteringBound.TOP
                : ranges.last().deletedSlice().end();
        end = sweepRows(edit, end, purge);
        for (RangeTombstone range : ranges.items) {
            purgeRange(edit, range, Slice.make(start, end), purger, metadata.comparator, left);
        }

        done = end.isTop();
        if (done) {
            if (edit.header.deletion.equals(deletionAtStart) && purger.shouldPurge(deletionAtStart)) {
                edit.header.deletion = DeletionTime.LIVE;
            }
            left.add(edit.header.deletion);
        } else {
            start = end.invert();
        }
        relist(edit, left);
        edit.save();
        byte lane = PurgeQueue.laneOf(listing);
        long second = PurgeQueue.secondOf(listing);
        if (done && second != (lane == PurgeQueue.EXPIRY ? edit.header.expirySecond : edit.header.tombstoneSecond)) {
            tree.queue.move(commit, lane, key, second, TimeBounds.NEVER);
        }
    }

    /** Returns where the window ends, which is sooner than asked if it has too many rows. */
    private ClusteringBound<?> sweepRows(
            PartitionEdit edit, ClusteringBound<?> end, UnaryOperator<@Nullable Row> purge) {
        BoundedSlice<Row> rows = edit.content.firstRows(Slice.make(start, end), BoundedSlice.Taker.BACKGROUND);
        rows.items.forEach(row -> edit.sweep(row, purge));
        return rows.isLast ? end : Slice.make(rows.last().clustering()).end();
    }

    private static void purgeRange(
            PartitionEdit edit,
            RangeTombstone range,
            Slice window,
            DeletionPurger purger,
            ClusteringComparator comparator,
            TimeBounds left) {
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
            left.add(range.deletionTime());
        }
    }

    /** A tombstone that is past its grace and still here waits for an SSTable. The longer it has, the less often it is tried. */
    private void relist(PartitionEdit edit, TimeBounds left) {
        long rest = edit.sizeBytes() / BYTES_PER_RESTING_SECOND;
        long gcBefore = rules.gcBeforeSecond();
        long overdue = gcBefore - left.tombstoneSecond;
        long tombstoneSecond =
                Math.max(left.tombstoneSecond, gcBefore + (overdue > 0 ? Math.max(rest, retrySeconds(overdue)) : rest));
        edit.listBy(Math.max(left.expirySecond, rules.nowSecond() + 1 + rest), tombstoneSecond);
    }

    private static long retrySeconds(long overdueSeconds) {
        return Math.min(Math.max(MIN_RETRY_SECONDS, overdueSeconds / 4), TimeUnit.HOURS.toSeconds(6));
    }
}
