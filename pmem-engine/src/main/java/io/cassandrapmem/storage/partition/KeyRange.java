package io.cassandrapmem.storage.partition;

import com.google.common.collect.Lists;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.Keys;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.jspecify.annotations.Nullable;

/** A range of the token ring that does not wrap around, expressed as keys of the partition tree. Immutable. */
public final class KeyRange {
    public static final KeyRange ALL = new KeyRange(null, true, null, true);

    final byte @Nullable [] from;
    private final boolean fromInclusive;
    final byte @Nullable [] to;
    private final boolean toInclusive;

    /** As in Cassandra, a bound that is null or the minimum position leaves that side of the range unbounded. */
    public KeyRange(
            @Nullable PartitionPosition from,
            boolean fromInclusive,
            @Nullable PartitionPosition to,
            boolean toInclusive) {
        this.from = from == null || from.isMinimum() ? null : Keys.partition(from);
        this.fromInclusive = fromInclusive;
        this.to = to == null || to.isMinimum() ? null : Keys.partition(to);
        this.toInclusive = toInclusive;
    }

    public static KeyRange of(AbstractBounds<PartitionPosition> bounds) {
        return new KeyRange(bounds.left, bounds.inclusiveLeft(), bounds.right, bounds.inclusiveRight());
    }

    /** Converts token ranges to key ranges that are sorted, disjoint and do not wrap around. */
    public static List<KeyRange> of(Collection<Range<Token>> ranges) {
        return Lists.transform(Range.normalize(ranges), range -> of(Range.makeRowRange(range)));
    }

    Iterator<Entry> in(Tree tree, int maxValueBytes) {
        return new EntryScan(tree, from, fromInclusive, true, this::endsBefore, maxValueBytes);
    }

    private boolean endsBefore(Entry entry) {
        return to != null && entry.compareKeyTo(to) >= (toInclusive ? 1 : 0);
    }
}
