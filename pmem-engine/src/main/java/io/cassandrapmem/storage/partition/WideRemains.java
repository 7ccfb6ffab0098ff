package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.collect.PeekingIterator;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Salvage;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.RowAndDeletionMergeIterator;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.utils.AbstractIterator;
import org.jspecify.annotations.Nullable;

/**
 * Reads the parts of a damaged wide partition that are still readable. Rows that a range tombstone deletes can stay
 * stored until a purge removes them. So where range tombstones are lost, all rows between the nearest readable range
 * tombstones on either side are left out too. So is a row whose deltas cannot all be read, because a delta may
 * delete an element. Not thread-safe.
 */
final class WideRemains {
    private final TableContext table;
    private final Compressor compressor;
    private final RowFormat format;
    private final DecoratedKey key;
    private final View view;
    private final Entry partition;
    private final ColumnFilter columns;
    private final Salvager.Losses losses;

    WideRemains(
            TableContext table,
            Compressor compressor,
            DecoratedKey key,
            View view,
            Entry partition,
            ColumnFilter columns,
            Salvager.Losses losses) {
        this.table = table;
        this.compressor = compressor;
        this.format = table.format();
        this.key = key;
        this.view = view;
        this.partition = partition;
        this.columns = columns;
        this.losses = losses;
    }

    UnfilteredRowIterator rows(DeletionTime deletion) {
        Slices doubtful = gapsInRanges();
        RowDeltas deltas = WideContent.deltasOf(format, view, partition);
        PeekingIterator<Row> rows = Iterators.peekingIterator(Iterators.filter(
                Iterators.concat(Iterators.transform(
                        readable(
                                partition.subtree(0),
                                entry -> rowsOf(entry, deltas),
                                cause -> losses.accept(key, cause)),
                        List::iterator)),
                row -> !row.isEmpty() && (row.isStatic() || !doubtful.selects(row.clustering()))));
        Row staticRow = rows.hasNext() && rows.peek().isStatic()
                ? rows.next().filter(columns, deletion, false, format.metadata())
                : null;
        return new RowAndDeletionMergeIterator(
                format.metadata(),
                key,
                deletion,
                columns,
                staticRow == null || staticRow.isEmpty() ? Rows.EMPTY_STATIC_ROW : staticRow,
                false,
                table.stats(),
                rows,
                ranges(reportedAlready -> {}),
                true);
    }

    /** Decodes all rows of a run at once, so that the run is kept or lost as a whole. */
    private List<Row> rowsOf(Entry run, RowDeltas deltas) {
        return List.copyOf(
                Lists.transform(new Run(run).content(view, compressor).rows, row -> deltas.decode(row, columns)));
    }

    /** Returns the slices that a lost range tombstone may have covered, and reports each such loss. */
    private Slices gapsInRanges() {
        Slices.Builder gaps = new Slices.Builder(format.metadata().comparator);
        AtomicBoolean lost = new AtomicBoolean();
        Iterator<RangeTombstone> ranges = ranges(cause -> {
            lost.set(true);
            losses.accept(key, cause);
        });
        ClusteringBound<?> start = Slice.ALL.start();
        while (ranges.hasNext()) {
            Slice deleted = ranges.next().deletedSlice();
            if (lost.getAndSet(false) && !deleted.start().isBottom()) {
                gaps.add(start, deleted.start().invert());
            }
            start = deleted.end().invert();
        }
        if (lost.get()) {
            gaps.add(start, Slice.ALL.end());
        }
        return gaps.build();
    }

    private Iterator<RangeTombstone> ranges(Consumer<RuntimeException> onLoss) {
        return readable(
                partition.subtree(1),
                entry -> format.decodeRange(entry.array(), entry.valueOffset(), entry.valueLength()),
                onLoss);
    }

    /**
     * Decodes the readable entries of a subtree. The iterator does not read ahead, so {@code onLoss} is called after
     * the entry before a loss has been returned and before the entry after it. {@link #gapsInRanges} relies on that
     * order.
     */
    private <T> Iterator<T> readable(Subtree subtree, Function<Entry, T> decoder, Consumer<RuntimeException> onLoss) {
        Iterator<Entry> entries = Salvage.entries(view, subtree, onLoss::accept);
        return new AbstractIterator<>() {
            private @Nullable Entry previous;

            @Override
            protected T computeNext() {
                while (entries.hasNext()) {
                    Entry entry = entries.next();
                    try {
                        Salvager.requireOrder(previous, entry);
                        T decoded = decoder.apply(entry);
                        previous = entry;
                        return decoded;
                    } catch (FormatException | HeapDamagedException e) {
                        onLoss.accept(e);
                    }
                }
                return endOfData();
            }
        };
    }
}
