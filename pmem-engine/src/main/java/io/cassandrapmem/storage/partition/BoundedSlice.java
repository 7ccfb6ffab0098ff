package io.cassandrapmem.storage.partition;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;

/** The first rows or range tombstones of a slice, limited to as many as one commit may hold in memory. */
final class BoundedSlice<T> {
    /** The size limit of the items. They exceed it by at most one item. */
    static final int MAX_BYTES = 256 << 10;

    final List<T> items;
    /** True if {@link #items} contains all remaining items of the slice. */
    final boolean reachesEnd;

    /** How much a commit may read, which depends on whether a client is waiting for the commit. */
    enum Budget {
        /** A client is waiting. No row that would exceed the size limit is read, so the result may be empty. */
        WRITE(64),
        /** Background work must make progress, so the first item is returned whatever its size. */
        BACKGROUND(256);

        final int maxItems;

        Budget(int maxItems) {
            this.maxItems = maxItems;
        }
    }

    BoundedSlice(List<T> items, boolean reachesEnd) {
        this.items = items;
        this.reachesEnd = reachesEnd;
    }

    static BoundedSlice<RangeTombstone> ofRanges(Iterator<RangeTombstone> ranges, int maxItems) {
        List<RangeTombstone> items = new ArrayList<>();
        long bytes = 0;
        while (items.size() < maxItems && bytes < MAX_BYTES && ranges.hasNext()) {
            RangeTombstone range = ranges.next();
            Slice slice = range.deletedSlice();
            bytes += (long) slice.start().dataSize() + slice.end().dataSize();
            items.add(range);
        }
        return new BoundedSlice<>(items, !ranges.hasNext());
    }

    T last() {
        return items.get(items.size() - 1);
    }
}
