package io.cassandrapmem.storage.partition;

import com.google.common.base.Suppliers;
import com.google.common.collect.Iterators;
import io.cassandrapmem.art.heap.Lease;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import java.util.Collections;
import java.util.Iterator;
import java.util.function.Supplier;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.rows.AbstractUnfilteredRowIterator;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.RowAndDeletionMergeIterator;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterators;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * Iterates over one version of a partition, with exactly the rows, markers and digest that Cassandra's own memtable
 * would return. A small packed partition has already been copied to the Java heap, and needs no lease. Any other
 * partition is read from the heap on demand, under a lease that ends after the last row or at {@link #close}.
 *
 * <p>Not thread-safe: one thread at a time may use the iterator. The heap's housekeeping thread may revoke an idle
 * lease, after which the next read throws.
 */
final class PartitionRows extends AbstractUnfilteredRowIterator {
    private final Supplier<PartitionContent> content;
    private final ReadSelection selection;
    private final @Nullable Lease lease;
    private int slicesDone;
    private Iterator<Unfiltered> slice = Collections.emptyIterator();

    private PartitionRows(
            TableContext table,
            DecoratedKey key,
            DeletionTime deletion,
            Row staticRow,
            Supplier<PartitionContent> content,
            ReadSelection selection,
            @Nullable Lease lease) {
        super(
                table.format().metadata(),
                key,
                deletion,
                selection.columns.fetchedColumns(),
                staticRow,
                selection.reversed,
                table.stats());
        this.content = content;
        this.selection = selection;
        this.lease = lease;
    }

    /** Reads a packed partition from an entry whose whole value has been copied. No lease is needed. */
    static UnfilteredRowIterator of(
            TableContext table, Compressor compressor, DecoratedKey key, Entry entry, ReadSelection selection) {
        assert entry.isWhole();
        Input in = PartitionHeader.input(entry);
        PartitionHeader header = PartitionHeader.read(in);
        if (header.wide) {
            throw new FormatException("A wide partition has no subtrees.");
        }
        return of(
                table,
                key,
                header.deletion,
                header.packedContent(entry, in, table.format(), compressor),
                selection,
                null);
    }

    /**
     * Reads a partition of any form. {@code pin} must be the pin that the entry was read under, and must stay open
     * until this method returns, because the static row is read here outside {@link Lease#use}.
     */
    static UnfilteredRowIterator of(
            TableContext table,
            Compressor compressor,
            DecoratedKey key,
            Entry entry,
            Pin pin,
            ReaderKind reader,
            ReadSelection selection) {
        if (SmallPartition.isSmall(entry)) {
            return of(table, compressor, key, entry, selection);
        }
        Lease lease = reader.lease(pin);
        try {
            Input start = PartitionHeader.startOf(entry);
            PartitionHeader header = PartitionHeader.read(start);
            Supplier<PartitionContent> content =
                    Suppliers.memoize(() -> contentOf(table, compressor, entry.whole(lease), lease));
            boolean mayHaveStaticRow = header.wide || header.savedBytes > 0 || PackedContent.hasStaticRow(start);
            return of(table, key, header.deletion, content, mayHaveStaticRow, selection, lease);
        } catch (RuntimeException | Error e) {
            lease.close();
            throw e;
        }
    }

    static PartitionContent contentOf(TableContext table, Compressor compressor, Entry whole, View view) {
        Input in = PartitionHeader.input(whole);
        return PartitionHeader.read(in).content(whole, in, table.format(), compressor, view);
    }

    static UnfilteredRowIterator of(
            TableContext table,
            DecoratedKey key,
            DeletionTime deletion,
            PartitionContent content,
            ReadSelection selection,
            @Nullable Lease lease) {
        return of(table, key, deletion, () -> content, true, selection, lease);
    }

    private static UnfilteredRowIterator of(
            TableContext table,
            DecoratedKey key,
            DeletionTime deletion,
            Supplier<PartitionContent> content,
            boolean mayHaveStaticRow,
            ReadSelection selection,
            @Nullable Lease lease) {
        TableMetadata metadata = table.format().metadata();
        Row stored =
                !mayHaveStaticRow || selection.columns.fetchedColumns().statics.isEmpty()
                        ? null
                        : content.get().row(Clustering.STATIC_CLUSTERING, selection.columns);
        Row filtered = stored == null ? null : stored.filter(selection.columns, deletion, false, metadata);
        Row staticRow = filtered == null || filtered.isEmpty() ? Rows.EMPTY_STATIC_ROW : filtered;
        PartitionRows rows = new PartitionRows(table, key, deletion, staticRow, content, selection, lease);
        if (selection.slices.size() > 0) {
            return rows;
        }
        rows.close();
        return UnfilteredRowIterators.noRowsIterator(metadata, key, staticRow, deletion, selection.reversed);
    }

    @Override
    protected Unfiltered computeNext() {
        Unfiltered next = lease == null ? advance() : lease.<@Nullable Unfiltered>use(this::advance);
        if (next != null) {
            return next;
        }
        close();
        return endOfData();
    }

    private @Nullable Unfiltered advance() {
        Slices slices = selection.slices;
        while (true) {
            while (slice.hasNext()) {
                Unfiltered next = slice.next();
                // A row is empty if all of its cells are in columns that were dropped or are not fetched.
                if (!next.isEmpty()) {
                    return next;
                }
            }
            if (slicesDone == slices.size()) {
                return null;
            }
            slice = open(slices.get(isReverseOrder ? slices.size() - 1 - slicesDone : slicesDone));
            slicesDone++;
        }
    }

    private Iterator<Unfiltered> open(Slice bounds) {
        return new RowAndDeletionMergeIterator(
                metadata,
                partitionKey,
                partitionLevelDeletion,
                selection.columns,
                Rows.EMPTY_STATIC_ROW,
                isReverseOrder,
                stats,
                content.get().rows(bounds, isReverseOrder, selection.columns),
                Iterators.transform(content.get().ranges(bounds, isReverseOrder), range -> clip(range, bounds)),
                true);
    }

    private RangeTombstone clip(RangeTombstone range, Slice bounds) {
        Slice whole = range.deletedSlice();
        ClusteringBound<?> start =
                metadata.comparator.compare(whole.start(), bounds.start()) < 0 ? bounds.start() : whole.start();
        ClusteringBound<?> end =
                metadata.comparator.compare(bounds.end(), whole.end()) < 0 ? bounds.end() : whole.end();
        return new RangeTombstone(Slice.make(start, end), range.deletionTime());
    }

    @Override
    public void close() {
        if (lease != null) {
            lease.close();
        }
    }
}
