package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.storage.format.ExpiredCells;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.RangeTombstoneList;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.jspecify.annotations.Nullable;

/**
 * One partition, open for change inside a commit. Nothing of it changes in place, and {@link #save} publishes the new
 * version by one word: an update is atomic and isolated.
 *
 * <p>A row that a tombstone shadows is never stored. A tombstone removes the stored rows that it shadows at once if they are
 * few and small, and otherwise leaves them to the purge; reads filter in any case.
 */
final class PartitionEdit {
    /** Above this a partition of several items becomes wide. The gap to the next keeps it from flapping. */
    private static final int MAX_PACKED_BYTES = 8 << 10;

    private static final int MIN_WIDE_BYTES = 2 << 10;
    /** A single row above this makes its partition wide, so that scans and deletions can leave the row unread. */
    private static final int MAX_PACKED_ROW_BYTES = SmallPartition.MAX_BYTES;
    /** An update of more rows than this goes straight into trees: packing it first would take quadratic time. */
    private static final int MAX_PACKED_UPDATE_ROWS = 1024;

    final PartitionHeader header;
    PartitionContent content;

    private final Commit commit;
    private final PartitionTree tree;
    private final byte[] key;
    private final RowFormat format;
    private final ClusteringComparator comparator;
    private final List<IndexEdit> indexEdits;
    private final boolean wasWide;
    private final int packedBytes;
    private long listedExpirySecond;
    private long listedTombstoneSecond;

    PartitionEdit(Commit commit, PartitionTree tree, byte[] key, RowFormat format) {
        this(commit, tree, key, format, tree.partitions.get(commit, key));
    }

    /** For a caller that has just read the partition's entry in this commit. */
    PartitionEdit(Commit commit, PartitionTree tree, byte[] key, RowFormat format, @Nullable Entry entry) {
        this.commit = commit;
        this.tree = tree;
        this.key = key;
        this.format = format;
        this.indexEdits = tree.indexEdits(commit, key);
        this.comparator = format.metadata().comparator;
        if (entry == null) {
            header = new PartitionHeader();
            content = new PackedContent(format);
        } else {
            Input in = PartitionHeader.input(entry);
            header = PartitionHeader.read(in);
            content = header.content(entry, in, format, commit);
        }
        packedBytes = entry == null ? 0 : entry.valueLength();
        wasWide = header.wide;
        listedExpirySecond = header.expirySecond;
        listedTombstoneSecond = header.tombstoneSecond;
    }

    void merge(PartitionUpdate update, TimeBounds times) {
        if (!header.wide && update.rowCount() + update.deletionInfo().rangeCount() > MAX_PACKED_UPDATE_ROWS) {
            widen();
        }
        DeletionTime deletion = update.partitionLevelDeletion();
        if (deletion.supersedes(header.deletion)) {
            deletePartition(deletion);
        }
        for (Iterator<RangeTombstone> ranges = update.deletionInfo().rangeIterator(false); ranges.hasNext(); ) {
            RangeTombstone range = ranges.next();
            deleteRange(range);
        }
        if (!update.staticRow().isEmpty()) {
            mergeRow(update.staticRow());
        }
        for (Row row : update) {
            mergeRow(row);
        }
        header.maxTimestamp = Math.max(header.maxTimestamp, times.maxTimestamp);
        listBy(times.expirySecond, times.tombstoneSecond);
    }

    private void mergeRow(Row update) {
        Row existing = content.row(update.clustering(), null);
        Row kept = existing == null ? null : ExpiredCells.withoutLosersTo(existing, update);
        Row merged = kept == null || kept.isEmpty() ? update : Rows.merge(kept, update);
        store(update.clustering(), existing, unshadowed(merged));
    }

    private void deletePartition(DeletionTime deletion) {
        header.deletion = deletion;
        // With an index, each row must be read for its entries to go.
        if (content instanceof WideContent
                && indexEdits.isEmpty()
                && deletion.markedForDeleteAt() > header.maxTimestamp) {
            ((WideContent) content).clear();
            return;
        }
        if (header.wide && content.staticRowBytes() > BoundedSlice.MAX_BYTES) {
            leaveToThePurge();
        } else {
            sweepStatic(UnaryOperator.identity());
        }
        sweepIfShort(Slice.ALL);
        BoundedSlice<RangeTombstone> ranges = BoundedSlice.ofRanges(
                content.ranges(Slice.ALL, false), header.wide ? BoundedSlice.Taker.WRITE.maxItems : Integer.MAX_VALUE);
        ranges.items.stream().filter(this::isShadowed).forEach(content::remove);
        if (!ranges.isLast) {
            leaveToThePurge();
        }
    }

    private void deleteRange(RangeTombstone range) {
        Slice slice = range.deletedSlice();
        if (slice.isEmpty(comparator) || isShadowed(range)) {
            return;
        }
        // Piece by piece, so that the tombstones which it overlaps are never all in memory.
        ClusteringBound<?> start = slice.start();
        while (true) {
            BoundedSlice<RangeTombstone> overlapped = BoundedSlice.ofRanges(
                    content.ranges(Slice.make(start, slice.end()), false), BoundedSlice.Taker.BACKGROUND.maxItems);
            ClusteringBound<?> end = overlapped.isLast
                    ? slice.end()
                    : overlapped.last().deletedSlice().end();
            mergeRange(new RangeTombstone(Slice.make(start, end), range.deletionTime()), overlapped.items);
            if (overlapped.isLast) {
                break;
            }
            start = end.invert();
        }
        sweepIfShort(slice);
    }

    private void mergeRange(RangeTombstone range, List<RangeTombstone> overlapped) {
        RangeTombstoneList merged = new RangeTombstoneList(comparator, overlapped.size() + 2);
        overlapped.forEach(merged::add);
        merged.add(range);
        Set<RangeTombstone> missing = withoutSeams(merged);
        for (RangeTombstone old : overlapped) {
            if (!missing.remove(old)) {
                content.remove(old);
            }
        }
        missing.forEach(content::put);
    }

    /** Cassandra's list keeps the seams of what a range overwrites. Left in, they would pile up under a moving delete. */
    private Set<RangeTombstone> withoutSeams(RangeTombstoneList ranges) {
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

    private void sweepIfShort(Slice slice) {
        BoundedSlice<Row> rows = content.firstRows(slice, BoundedSlice.Taker.WRITE);
        rows.items.forEach(row -> sweep(row, UnaryOperator.identity()));
        if (!rows.isLast) {
            leaveToThePurge();
        }
    }

    private void leaveToThePurge() {
        listBy(0, TimeBounds.NEVER);
    }

    void sweepStatic(UnaryOperator<@Nullable Row> purge) {
        Row row = content.row(Clustering.STATIC_CLUSTERING, null);
        if (row != null) {
            sweep(row, purge);
        }
    }

    /** Stores a row again without what is shadowed, purged, or was in a column that has been dropped. */
    void sweep(Row row, UnaryOperator<@Nullable Row> purge) {
        Row live = unshadowed(row);
        Row kept = live == null ? null : purge.apply(live);
        if (!isSame(kept, row) || !format.metadata().droppedColumns.isEmpty()) {
            store(row.clustering(), row, kept);
        }
    }

    @SuppressWarnings(
            "ReferenceEquality") // Cassandra's transformations return the row itself when they change nothing.
    private static boolean isSame(@Nullable Row one, Row other) {
        return one == other;
    }

    boolean isShadowed(RangeTombstone range) {
        return !range.deletionTime().supersedes(header.deletion);
    }

    private @Nullable Row unshadowed(Row row) {
        DeletionTime active = header.deletion;
        if (!row.isStatic() && content.hasRanges()) {
            RangeTombstone covering = Iterators.getNext(content.ranges(Slice.make(row.clustering()), false), null);
            if (covering != null && !isShadowed(covering)) {
                active = covering.deletionTime();
            }
        }
        if (active.isLive()) {
            return row;
        }
        // The row's own columns, not the schema's: it may have one that was added a moment ago.
        RegularAndStaticColumns columns =
                RegularAndStaticColumns.builder().addAll(row.columns()).build();
        return row.filter(ColumnFilter.selection(columns), active, false, format.metadata());
    }

    private void store(Clustering<?> clustering, @Nullable Row before, @Nullable Row row) {
        indexEdits.forEach(index -> index.replace(before, row));
        if (row == null || row.isEmpty()) {
            content.remove(clustering);
        } else {
            content.put(row);
        }
    }

    /** Removes all there is, tombstones last. Returns false if rows are left for another commit. */
    boolean eraseSome() {
        if (!indexEdits.isEmpty()) {
            sweepStatic(row -> null);
            BoundedSlice<Row> rows = content.firstRows(Slice.ALL, BoundedSlice.Taker.BACKGROUND);
            rows.items.forEach(row -> store(row.clustering(), row, null));
            if (!rows.isLast) {
                return false;
            }
        }
        if (content instanceof WideContent) {
            ((WideContent) content).clear();
        } else {
            content = new PackedContent(format);
        }
        header.deletion = DeletionTime.LIVE;
        return true;
    }

    /** Sees to it that the purge visits by these seconds. */
    void listBy(long expirySecond, long tombstoneSecond) {
        header.expirySecond = Math.min(header.expirySecond, expirySecond);
        // A visit lists the partition anew, so one that comes first will do for both.
        if (tombstoneSecond < header.expirySecond) {
            header.tombstoneSecond = Math.min(header.tombstoneSecond, tombstoneSecond);
        }
    }

    /** Forgets when the purge is due. One listing stays in the queue, as the caller's to remove. */
    void unlistExcept(byte[] listing) {
        if (PurgeQueue.laneOf(listing) == PurgeQueue.EXPIRY && PurgeQueue.secondOf(listing) == listedExpirySecond) {
            listedExpirySecond = TimeBounds.NEVER;
        } else if (PurgeQueue.laneOf(listing) == PurgeQueue.TOMBSTONE
                && PurgeQueue.secondOf(listing) == listedTombstoneSecond) {
            listedTombstoneSecond = TimeBounds.NEVER;
        }
        header.expirySecond = TimeBounds.NEVER;
        header.tombstoneSecond = TimeBounds.NEVER;
    }

    long sizeBytes() {
        return content instanceof WideContent ? ((WideContent) content).sizeBytes() : packedBytes;
    }

    void save() {
        if (header.wide && sizeBytes() < MIN_WIDE_BYTES) {
            pack();
        }
        if (content.isEmpty() && header.deletion.isLive()) {
            remove();
        } else {
            if (content instanceof PackedContent && ((PackedContent) content).hasRowLargerThan(MAX_PACKED_ROW_BYTES)) {
                widen();
            }
            byte[] value = encode();
            if (content instanceof PackedContent
                    && value.length > MAX_PACKED_BYTES
                    && ((PackedContent) content).items() > 1) {
                widen();
                value = encode();
            }
            tree.partitions.put(commit, key, value, header.wide ? ((WideContent) content).subtrees() : new Subtree[0]);
        }
        // After the partition, so that a reader who finds a new entry also finds its row.
        indexEdits.forEach(IndexEdit::save);
        tree.queue.move(commit, PurgeQueue.EXPIRY, key, listedExpirySecond, header.expirySecond);
        tree.queue.move(commit, PurgeQueue.TOMBSTONE, key, listedTombstoneSecond, header.tombstoneSecond);
    }

    private void remove() {
        if (wasWide) {
            // Its subtrees are gone already, and removing the old entry would free them again.
            tree.partitions.put(commit, key, new byte[0]);
        }
        tree.partitions.remove(commit, key);
        header.expirySecond = TimeBounds.NEVER;
        header.tombstoneSecond = TimeBounds.NEVER;
    }

    private byte[] encode() {
        Output out = new Output((header.wide ? 0 : packedBytes) + 256);
        header.write(out);
        if (content instanceof PackedContent) {
            ((PackedContent) content).write(out);
        }
        return out.toByteArray();
    }

    private void widen() {
        TimeBounds times = new TimeBounds();
        Optional.ofNullable(content.row(Clustering.STATIC_CLUSTERING, null)).ifPresent(times::add);
        content.rows(Slice.ALL, false, null).forEachRemaining(times::add);
        content.ranges(Slice.ALL, false).forEachRemaining(range -> times.add(range.deletionTime()));
        PartitionContent wide = new WideContent(format, commit, Subtree.EMPTY, Subtree.EMPTY);
        content.copyTo(wide);
        content = wide;
        header.wide = true;
        header.maxTimestamp = times.maxTimestamp;
    }

    private void pack() {
        PartitionContent packed = new PackedContent(format);
        content.copyTo(packed);
        ((WideContent) content).clear();
        content = packed;
        header.wide = false;
    }
}
