package io.cassandrapmem.storage.partition;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;

/** The first rows or range tombstones of a slice: as many as one commit may hold in memory. */
final class BoundedSlice<T> {
    /** A portion exceeds this by at most one item. */
    static final int MAX_BYTES = 256 << 10;

    final List<T> items;
    /** Whether the slice has no further item. */
    final boolean isLast;

    /** Whose commit takes the portion. */
    enum Taker {
        /** A client waits for it, so it reads no large row, and may get none. */
        WRITE(64),
        /** It must advance, so it gets the first item whatever its size. */
        BACKGROUND(256);

        final int maxItems;

        Taker(int maxItems) {
            this.maxItems = maxItems;
        }
    }

    BoundedSlice(List<T> items, boolean isLast) {
        this.items = items;
        this.isLast = isLast;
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
