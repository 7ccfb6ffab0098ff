package io.cassandrapmem.storage.partition;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.RangeTombstoneList;
import org.apache.cassandra.db.Slice;

/** Merges a range tombstone into those of a partition, and keeps them disjoint. Not thread-safe. */
final class RangeMerge {
    private final PartitionContent content;
    private final ClusteringComparator comparator;

    RangeMerge(PartitionContent content, ClusteringComparator comparator) {
        this.content = content;
        this.comparator = comparator;
    }

    void add(RangeTombstone range) {
        Slice slice = range.deletedSlice();
        // Merge the new tombstone in pieces, so that the stored tombstones that it overlaps are never all in memory.
        ClusteringBound<?> start = slice.start();
        while (true) {
            BoundedSlice<RangeTombstone> overlapped = BoundedSlice.ofRanges(
                    content.ranges(Slice.make(start, slice.end()), false), BoundedSlice.Budget.BACKGROUND.maxItems);
            ClusteringBound<?> end = overlapped.reachesEnd
                    ? slice.end()
                    : overlapped.last().deletedSlice().end();
            mergeRange(new RangeTombstone(Slice.make(start, end), range.deletionTime()), overlapped.items);
            if (overlapped.reachesEnd) {
                break;
            }
            start = end.invert();
        }
    }

    private void mergeRange(RangeTombstone range, List<RangeTombstone> overlapped) {
        RangeTombstoneList merged = new RangeTombstoneList(comparator, overlapped.size() + 2);
        overlapped.forEach(merged::add);
        merged.add(range);
        Set<RangeTombstone> missing = joinAdjacent(merged);
        for (RangeTombstone old : overlapped) {
            if (!missing.remove(old)) {
                content.remove(old);
            }
        }
        missing.forEach(content::put);
    }

    /**
     * Joins adjacent ranges that have the same deletion time, and drops empty ranges. {@link RangeTombstoneList} splits
     * a new range at the bounds of the ranges that it overwrites. If the pieces were stored, they would accumulate when
     * an application repeatedly deletes a growing or sliding range.
     */
    private Set<RangeTombstone> joinAdjacent(RangeTombstoneList ranges) {
        Deque<RangeTombstone> joined = new ArrayDeque<>();
        for (RangeTombstone next : ranges) {
            Slice slice = next.deletedSlice();
            RangeTombstone last = joined.peekLast();
            if (last != null
                    && last.deletionTime().equals(next.deletionTime())
                    && comparator.compare(last.deletedSlice().end(), slice.start()) == 0) {
                slice = Slice.make(joined.removeLast().deletedSlice().start(), slice.end());
            }
            if (!slice.isEmpty(comparator)) {
                joined.addLast(new RangeTombstone(slice, next.deletionTime()));
            }
        }
        return new LinkedHashSet<>(joined);
    }
}
