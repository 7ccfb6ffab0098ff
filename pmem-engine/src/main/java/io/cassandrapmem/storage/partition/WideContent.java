package io.cassandrapmem.storage.partition;

import com.google.common.collect.AbstractIterator;
import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.format.RowSink;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * The content of a wide partition: a subtree of {@link Runs} of rows, and a subtree of range tombstones keyed by end
 * bound. The range tombstones are disjoint, so they are also in the order of their start bounds. While any row has
 * {@linkplain RowDeltas deltas}, there is a third subtree for them. Every method that returns a row has merged the
 * row's deltas into it.
 *
 * <p>The subtrees are copy-on-write. A change replaces them in this object only; readers see the change once the caller
 * stores {@link #subtrees} in the partition's entry. Changes to neighbouring rows gather in a {@link RunEdit}, which is
 * saved before anything else reads the runs. Not thread-safe, and usable only while its view is open.
 */
final class WideContent implements PartitionContent {
    private final RowFormat format;
    private final ClusteringComparator comparator;
    private final View view;
    private final RowDeltas deltas;
    private final Runs runs;
    private Subtree ranges;
    private @Nullable RunEdit edit;

    private WideContent(RowFormat format, View view, Runs runs, Subtree ranges, RowDeltas deltas) {
        this.format = format;
        this.comparator = format.metadata().comparator;
        this.view = view;
        this.runs = runs;
        this.ranges = ranges;
        this.deltas = deltas;
    }

    static WideContent empty(RowFormat format, Compressor compressor, Commit commit) {
        return new WideContent(
                format,
                commit,
                new Runs(commit, compressor, Subtree.EMPTY, 0),
                Subtree.EMPTY,
                new RowDeltas(format, commit, Subtree.EMPTY));
    }

    /** The methods that change the content may be called only if {@code view} is a {@link Commit}. */
    static WideContent of(RowFormat format, Compressor compressor, View view, Entry partition, long savedBytes) {
        return new WideContent(
                format,
                view,
                new Runs(view, compressor, partition.subtree(0), savedBytes),
                partition.subtree(1),
                deltasOf(format, view, partition));
    }

    static RowDeltas deltasOf(RowFormat format, View view, Entry partition) {
        return new RowDeltas(format, view, partition.subtreeCount() > 2 ? partition.subtree(2) : Subtree.EMPTY);
    }

    /** Returns the runs, with all changes so far. */
    Runs runs() {
        RunEdit unsaved = edit;
        if (unsaved != null) {
            edit = null;
            unsaved.save();
        }
        return runs;
    }

    Subtree[] subtrees() {
        return deltas.subtree().isEmpty()
                ? new Subtree[] {runs().subtree(), ranges}
                : new Subtree[] {runs().subtree(), ranges, deltas.subtree()};
    }

    /** Returns the size that the subtrees would have if the rows in them were uncompressed and complete. */
    long rawBytes() {
        return runs().subtree().sizeBytes()
                + runs.savedBytes()
                + ranges.sizeBytes()
                + deltas.subtree().sizeBytes();
    }

    void clear() {
        edit = null;
        runs.clear();
        ranges = ranges.clear(commit());
        deltas.clear();
    }

    /** Returns whether reading the row would mean reading more than {@link SmallPartition#MAX_BYTES}. */
    boolean isLarge(Clustering<?> clustering) {
        byte[] key = key(clustering);
        Run run = editCovering(key) == null ? runs.at(key) : null;
        return run != null && run.plainBytes > SmallPartition.MAX_BYTES;
    }

    /** Returns the open edit if it has the say on this key. If not, the stored runs do, whether or not it is saved. */
    private @Nullable RunEdit editCovering(byte[] key) {
        return edit != null && edit.covers(key) ? edit : null;
    }

    @Override
    public @Nullable Row row(Clustering<?> clustering, @Nullable ColumnFilter filter) {
        byte[] key = key(clustering);
        RunEdit covering = editCovering(key);
        StoredRow row;
        if (covering != null) {
            row = covering.rows.get(clustering);
        } else {
            Run run = runs.holding(key);
            row = run == null
                    ? null
                    : run.rowCount == 1 ? runs.rowsOf(run).get(0) : sorted(run).get(clustering);
        }
        return row == null ? null : deltas.decode(row, filter);
    }

    private SortedRows sorted(Run run) {
        return SortedRows.viewOf(format, runs.contentOf(run));
    }

    private Iterator<Run> runsIn(Slice slice, boolean reversed) {
        return runs().between(
                        slice.start().isBottom() ? null : key(slice.start()),
                        slice.end().isTop() ? null : key(slice.end()),
                        reversed);
    }

    /** @param run one of the slice's {@link #runsIn} */
    private List<StoredRow> rowsIn(Run run, Slice slice) {
        return run.rowCount == 1 ? runs.rowsOf(run) : sorted(run).in(slice);
    }

    @Override
    public Iterator<Row> rows(Slice slice, boolean reversed, @Nullable ColumnFilter filter) {
        Iterator<StoredRow> rows = Iterators.concat(Iterators.transform(
                runsIn(slice, reversed),
                run -> (reversed ? Lists.reverse(rowsIn(run, slice)) : rowsIn(run, slice)).iterator()));
        return Iterators.transform(rows, row -> deltas.decode(row, filter));
    }

    @Override
    public BoundedSlice<Row> firstRows(Slice slice, BoundedSlice.Budget budget) {
        List<Row> first = new ArrayList<>();
        long bytes = 0;
        for (Iterator<Run> selected = runsIn(slice, false); selected.hasNext(); ) {
            Run run = selected.next();
            bytes += (long) run.entry.valueOffset() + run.plainBytes;
            boolean isNeededForProgress = first.isEmpty() && budget == BoundedSlice.Budget.BACKGROUND;
            if (bytes > BoundedSlice.MAX_BYTES && !isNeededForProgress) {
                return new BoundedSlice<>(first, false);
            }
            for (StoredRow row : rowsIn(run, slice)) {
                if (first.size() == budget.maxItems) {
                    return new BoundedSlice<>(first, false);
                }
                first.add(deltas.decode(row, null));
            }
        }
        return new BoundedSlice<>(first, true);
    }

    @Override
    public int staticRowBytes() {
        Run run = runs().at(Runs.STATIC_KEY);
        return run == null ? 0 : run.plainBytes;
    }

    /**
     * Adds the rows in {@code slices} to {@code into}, until {@code into} holds {@code limit} live rows.
     *
     * @return false if that needs more than {@code maxBytes} of rows; {@code into} is then incomplete
     */
    boolean project(Slices slices, int limit, int maxBytes, RowSink into) {
        int leftBytes = maxBytes;
        for (int i = 0; i < slices.size() && into.count() < limit; i++) {
            Slice rest = slices.get(i);
            Iterator<Run> selected = runsIn(rest, false);
            while (into.count() < limit && selected.hasNext()) {
                Run run = selected.next();
                if (run.plainBytes > Math.max(leftBytes, Run.MAX_BYTES)) {
                    return false;
                }
                leftBytes -= project(run, rest, limit, into);
                if (leftBytes < 0) {
                    return false;
                }
                // Only the first run can have rows before the slice.
                rest = Slice.make(ClusteringBound.BOTTOM, rest.end());
            }
        }
        return true;
    }

    /**
     * Adds a run's rows in a slice until {@code into} holds {@code limit} live rows, and returns their total size.
     *
     * @param run one of the slice's {@link #runsIn}
     */
    private int project(Run run, Slice slice, int limit, RowSink into) {
        RunContent content = runs.contentOf(run);
        if (run.rowCount == 1) {
            return content.addTo(into, 0, 1);
        }
        SortedRows rows = SortedRows.viewOf(format, content);
        int next = rows.countBefore(slice.start());
        int end = rows.countBefore(slice.end());
        int bytes = 0;
        while (next < end && into.count() < limit) {
            int count = Math.min(end - next, limit - into.count());
            bytes += content.addTo(into, next, next + count);
            next += count;
        }
        return bytes;
    }

    @Override
    public Iterator<RangeTombstone> ranges(Slice slice, boolean reversed) {
        if (ranges.isEmpty()) {
            return Collections.emptyIterator();
        }
        Cursor cursor = ranges.cursor(view, reversed ? descendingFrom(slice.end()) : Scan.after(key(slice.start())));
        return new AbstractIterator<>() {
            @Override
            protected @Nullable RangeTombstone computeNext() {
                Entry entry = cursor.next();
                RangeTombstone range = entry == null ? null : decodeRange(entry);
                return range != null && PartitionContent.overlap(comparator, range.deletedSlice(), slice)
                        ? range
                        : endOfData();
            }
        };
    }

    /**
     * Returns a descending scan from the last range tombstone that starts before {@code end}. That tombstone may end
     * after {@code end}, and so have a greater key.
     */
    private Scan descendingFrom(ClusteringBound<?> end) {
        byte[] key = key(end);
        Entry beyond = ranges.cursor(view, Scan.after(key)).next();
        boolean straddles = beyond != null
                && comparator.compare(decodeRange(beyond).deletedSlice().start(), end) < 0;
        return Scan.from(beyond != null && straddles ? beyond.key() : key, true, false);
    }

    @Override
    public boolean hasRanges() {
        return !ranges.isEmpty();
    }

    @Override
    public boolean isEmpty() {
        return runs().subtree().isEmpty() && ranges.isEmpty();
    }

    @Override
    public void put(Row row) {
        dropDeltas(row.clustering());
        RunEdit open = editWithout(key(row.clustering()));
        open.rows.put(row);
        noteChange(open);
    }

    @Override
    public boolean mergeWithoutDecoding(Row update) {
        byte[] key = key(update.clustering());
        RunEdit open = editCovering(key);
        if (open == null) {
            Run run = RunEdit.choose(runs(), key);
            if (run != null && RowDeltas.mayHaveDeltas(run.plainBytes)) {
                return deltas.tryAdd(run.plainBytes, update);
            }
            open = RunEdit.begin(runs, format, key, run, true);
            edit = open;
        }
        boolean isMerged = open.rows.mergeWithoutDecoding(update);
        if (isMerged) {
            noteChange(open);
        }
        return isMerged;
    }

    @Override
    public void remove(Clustering<?> clustering) {
        dropDeltas(clustering);
        RunEdit open = editWithout(key(clustering));
        if (open.rows.remove(clustering)) {
            noteChange(open);
        }
    }

    /** Returns an edit that covers the key, for a caller that replaces or removes the key's row. */
    private RunEdit editWithout(byte[] key) {
        RunEdit open = editCovering(key);
        if (open == null) {
            open = RunEdit.begin(runs, format, key, RunEdit.choose(runs(), key), false);
            edit = open;
        }
        return open;
    }

    private void noteChange(RunEdit open) {
        if (open.changed()) {
            runs();
        }
    }

    boolean hasDeltas(Clustering<?> clustering) {
        return !deltas.subtree().isEmpty() && isLarge(clustering) && deltas.hasAny(clustering);
    }

    private void dropDeltas(Clustering<?> clustering) {
        if (!deltas.subtree().isEmpty() && isLarge(clustering)) {
            deltas.drop(clustering);
        }
    }

    @Override
    public void put(RangeTombstone range) {
        ranges = ranges.put(commit(), key(range.deletedSlice().end()), format.encodeRange(range));
    }

    @Override
    public void remove(RangeTombstone range) {
        ranges = ranges.remove(commit(), key(range.deletedSlice().end()));
    }

    private byte[] key(ClusteringPrefix<?> prefix) {
        return keyOf(format, prefix);
    }

    static byte[] keyOf(RowFormat format, ClusteringPrefix<?> prefix) {
        return prefix.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING
                ? Runs.STATIC_KEY
                : Keys.clustering(format.metadata().comparator, prefix);
    }

    private RangeTombstone decodeRange(Entry entry) {
        return format.decodeRange(entry.array(), entry.valueOffset(), entry.valueLength());
    }

    private Commit commit() {
        return (Commit) view;
    }
}
