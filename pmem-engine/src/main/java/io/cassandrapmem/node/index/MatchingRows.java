package io.cassandrapmem.node.index;

import com.google.common.collect.Iterators;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.Collections;
import java.util.Iterator;
import java.util.function.Predicate;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.index.sai.QueryContext;
import org.apache.cassandra.index.sai.utils.PrimaryKey;
import org.apache.cassandra.utils.AbstractIterator;
import org.jspecify.annotations.Nullable;

/**
 * The primary keys of a generation's rows that have a matching term, found by scanning the rows and not the index
 * entries. Not thread-safe: it belongs to one query.
 */
final class MatchingRows extends AbstractIterator<PrimaryKey> {
    private final AttachedIndex index;
    private final Iterator<StoredPartition> partitions;
    private final Predicate<byte[]> matches;
    private final QueryContext context;
    private final ColumnFilter columns;
    private final ClusteringComparator comparator;
    private final PrimaryKey from;
    /** The partition that is being read, or null if none is open. */
    private @Nullable UnfilteredRowIterator partition;

    private Iterator<Row> rows = Collections.emptyIterator();

    MatchingRows(
            AttachedIndex index,
            Generation generation,
            AbstractBounds<PartitionPosition> keys,
            PrimaryKey from,
            Predicate<byte[]> matches,
            QueryContext context) {
        PartitionPosition start = AttachedIndex.positionOf(from);
        this.index = index;
        this.partitions = generation.scan(
                start.compareTo(keys.left) > 0
                        ? new KeyRange(start, true, keys.right, keys.inclusiveRight())
                        : KeyRange.of(keys));
        this.matches = matches;
        this.context = context;
        this.from = from;
        this.comparator = generation.format().metadata().comparator;
        this.columns = ColumnFilter.all(generation.format().metadata());
    }

    @Override
    protected PrimaryKey computeNext() {
        while (true) {
            while (partition != null && rows.hasNext()) {
                Row row = rows.next();
                boolean[] found = {false};
                index.terms(partition.partitionKey(), row, term -> found[0] |= matches.test(term));
                if (found[0]) {
                    return index.primaryKey(partition.partitionKey(), row.clustering());
                }
            }
            close();
            if (!partitions.hasNext()) {
                return endOfData();
            }
            context.checkpoint();
            StoredPartition next = partitions.next();
            partition = next.unfilteredIterator(columns, slicesOf(next.partitionKey()), false);
            rows = Iterators.concat(
                    Iterators.singletonIterator(partition.staticRow()), Iterators.filter(partition, Row.class));
        }
    }

    /**
     * Leaves out the rows before {@link #from}, so that a late page of a wide partition costs no more than the first.
     */
    private Slices slicesOf(DecoratedKey key) {
        return from.kind() == PrimaryKey.Kind.WIDE && from.partitionKey().equals(key)
                ? Slices.with(
                        comparator, Slice.make(Slice.make(from.clustering()).start(), Slice.ALL.end()))
                : Slices.ALL;
    }

    @Override
    public void close() {
        if (partition != null) {
            partition.close();
            partition = null;
        }
    }
}
