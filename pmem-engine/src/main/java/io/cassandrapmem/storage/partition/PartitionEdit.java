package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Location;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.ExpiredCells;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * Changes one partition inside a commit. No stored data is overwritten: {@link #save} publishes the new version by
 * storing one word, so an update is atomic and isolated.
 *
 * <p>A write never stores data that an existing tombstone shadows. A new tombstone immediately removes the stored rows
 * that it shadows if they are few and small, and otherwise leaves them to the purge. Reads filter out shadowed data in
 * either case.
 *
 * <p>Invariant: {@code header.wide} is true exactly if {@link #content} is a {@link WideContent}. Not thread-safe: an
 * edit is used only by the thread that builds the commit, which holds the shard's lock. It is saved at most once.
 */
final class PartitionEdit {
    /**
     * A packed partition with more than one row or range tombstone becomes wide above this size. It becomes packed
     * again only below {@link #MIN_WIDE_BYTES}; the gap keeps it from changing form at every write.
     */
    private static final int MAX_PACKED_BYTES = 8 << 10;

    private static final int MIN_WIDE_BYTES = 2 << 10;
    /** A row above this size makes its partition wide, so that scans and deletions can leave the row unread. */
    private static final int MAX_PACKED_ROW_BYTES = SmallPartition.MAX_BYTES;
    /**
     * An update with more rows and range tombstones than this makes the partition wide before it is merged, because
     * merging it into packed content would take quadratic time.
     */
    private static final int MAX_PACKED_UPDATE_ROWS = 1024;

    /** A brief edit merges no further row once it has written this much. */
    private static final int MAX_BRIEF_BYTES = 128 << 10;

    final byte[] key;
    final PartitionHeader header;
    PartitionContent content;
    /** See {@link PurgeRules#foldsDeltas}. */
    boolean sweepFoldsDeltas;

    /** Whether the key had an entry before this edit. */
    final boolean existed;

    /** Whether {@link #save} stores an empty partition, which tells a hot copy that the key has no rows. */
    boolean keepsEmpty;

    private final Commit commit;
    private final PartitionTree tree;
    private final Location location;
    private final RowFormat format;
    private final Compressor compressor;
    private final ClusteringComparator comparator;
    private final List<IndexEdit> indexEdits;
    private final boolean wasWide;
    /** The size of a packed partition's value as it is stored, if it were not compressed. */
    private int packedBytes;

    private final long savedBytesBefore;
    /** The seconds of the listings that {@link #save} replaces in the purge queue, or {@link TimeBounds#NEVER}. */
    private long listedExpirySecond;

    private long listedTombstoneSecond;

    /** Whether {@link #merge} throws {@link MergeTooLongException} instead of taking long. */
    private final boolean isBrief;

    PartitionEdit(Commit commit, PartitionTree tree, byte[] key, RowFormat format) {
        this(commit, tree, key, format, false);
    }

    /**
     * @param isBrief true if the edit may take only a time that is in proportion to the size of its update. This
     *     constructor and {@link #merge} throw {@link MergeTooLongException} if the edit would take longer.
     */
    PartitionEdit(Commit commit, PartitionTree tree, byte[] key, RowFormat format, boolean isBrief) {
        this.isBrief = isBrief;
        this.location = tree.partitions.locate(commit, key);
        this.commit = commit;
        this.tree = tree;
        this.key = key;
        this.format = format;
        this.compressor = tree.table.compressor();
        this.indexEdits = tree.indexEdits(commit, key);
        this.comparator = format.metadata().comparator;
        Entry entry = location.entry(isBrief ? SmallPartition.MAX_BYTES : Tree.MAX_VALUE_BYTES);
        if (entry != null && !entry.isWhole()) {
            throw new MergeTooLongException();
        }
        if (entry == null) {
            header = new PartitionHeader();
            content = new PackedContent(format);
        } else {
            Input in = PartitionHeader.input(entry);
            header = PartitionHeader.read(in);
            content = header.content(entry, in, format, compressor, commit);
        }
        existed = entry != null;
        savedBytesBefore = header.savedBytes;
        packedBytes = entry == null || header.wide ? 0 : entry.valueLength() + (int) header.savedBytes;
        wasWide = header.wide;
        listedExpirySecond = header.expirySecond;
        listedTombstoneSecond = header.tombstoneSecond;
    }

    void merge(PartitionUpdate update, TimeBounds times) {
        if (isBrief && header.wide && !update.deletionInfo().isLive()) {
            throw new MergeTooLongException();
        }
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
        // Index entries are computed from the whole row, before and after the update. And a deletion that is to make
        // room must not become a delta, which frees nothing.
        boolean mustDecode = !indexEdits.isEmpty() || (!times.addsData() && commit.isSpaceShort());
        if (!update.staticRow().isEmpty()) {
            mergeRow(update.staticRow(), mustDecode);
        }
        for (Row row : update) {
            if (isBrief && commit.allocatedBytes() > MAX_BRIEF_BYTES) {
                throw new MergeTooLongException();
            }
            mergeRow(row, mustDecode);
        }
        header.maxTimestamp = Math.max(header.maxTimestamp, times.maxTimestamp);
        listNoLaterThan(times.expirySecond, times.tombstoneSecond);
    }

    private void mergeRow(Row update, boolean mustDecode) {
        if (!mustDecode
                && !update.isEmpty()
                && isSame(unshadowed(update), update)
                && content.mergeWithoutDecoding(update)) {
            return;
        }
        if (isBrief && content instanceof WideContent && ((WideContent) content).isLarge(update.clustering())) {
            throw new MergeTooLongException();
        }
        Row existing = content.row(update.clustering(), null);
        store(
                update.clustering(),
                existing,
                unshadowed(existing == null ? update : ExpiredCells.merge(existing, update)));
    }

    private void deletePartition(DeletionTime deletion) {
        header.deletion = deletion;
        // Drop both subtrees unread if the deletion shadows all of their data. That is not possible if there is an
        // index, because each row must be read to compute the index entries to remove.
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
        sweepWithinBudget(Slice.ALL);
        BoundedSlice<RangeTombstone> ranges = BoundedSlice.ofRanges(
                content.ranges(Slice.ALL, false), header.wide ? BoundedSlice.Budget.WRITE.maxItems : Integer.MAX_VALUE);
        ranges.items.stream().filter(this::isShadowed).forEach(content::remove);
        if (!ranges.reachesEnd) {
            leaveToThePurge();
        }
    }

    private void deleteRange(RangeTombstone range) {
        Slice slice = range.deletedSlice();
        if (slice.isEmpty(comparator) || isShadowed(range)) {
            return;
        }
        new RangeMerge(content, comparator).add(range);
        sweepWithinBudget(slice);
    }

    /** Removes shadowed data from the rows of a slice that fit a write's budget, and leaves the rest to the purge. */
    private void sweepWithinBudget(Slice slice) {
        BoundedSlice<Row> rows = content.firstRows(slice, BoundedSlice.Budget.WRITE);
        rows.items.forEach(row -> sweep(row, UnaryOperator.identity()));
        if (!rows.reachesEnd) {
            leaveToThePurge();
        }
    }

    private void leaveToThePurge() {
        listNoLaterThan(0, TimeBounds.NEVER);
    }

    void sweepStatic(UnaryOperator<@Nullable Row> purge) {
        Row row = content.row(Clustering.STATIC_CLUSTERING, null);
        if (row != null) {
            sweep(row, purge);
        }
    }

    /**
     * Rewrites a stored row without the data that is shadowed, that {@code purge} removes, or that is in a dropped
     * column. The row is removed if nothing is left.
     */
    void sweep(Row row, UnaryOperator<@Nullable Row> purge) {
        Row live = unshadowed(row);
        Row kept = live == null ? null : purge.apply(live);
        if (!isSame(kept, row) || !format.metadata().droppedColumns.isEmpty() || (sweepFoldsDeltas && hasDeltas(row))) {
            store(row.clustering(), row, kept);
        }
    }

    private boolean hasDeltas(Row row) {
        return content instanceof WideContent && ((WideContent) content).hasDeltas(row.clustering());
    }

    @SuppressWarnings(
            "ReferenceEquality") // Cassandra's transformations return the row itself when they change nothing.
    private static boolean isSame(@Nullable Row one, Row other) {
        return one == other;
    }

    boolean isShadowed(RangeTombstone range) {
        return !range.deletionTime().supersedes(header.deletion);
    }

    /**
     * Returns the row without the data that the partition's deletion or a range tombstone shadows; null if none is
     * left.
     */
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
        // Filter by the row's own columns, because the row may have a column that is newer than this edit's schema.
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

    /**
     * Removes all of the partition's data. If there are indexes, the rows are removed in bounded batches, and the
     * tombstones only with the last batch, so that no deleted row reappears in between.
     *
     * @return true if the partition is now empty; false if rows are left for another commit
     */
    boolean eraseSome() {
        if (!indexEdits.isEmpty()) {
            sweepStatic(row -> null);
            BoundedSlice<Row> rows = content.firstRows(Slice.ALL, BoundedSlice.Budget.BACKGROUND);
            rows.items.forEach(row -> store(row.clustering(), row, null));
            if (!rows.reachesEnd) {
                return false;
            }
        }
        if (content instanceof WideContent) {
            ((WideContent) content).clear();
        } else {
            content = new PackedContent(format);
        }
        header.deletion = DeletionTime.LIVE;
        header.filling = false;
        header.expirySecond = TimeBounds.NEVER;
        header.tombstoneSecond = TimeBounds.NEVER;
        return true;
    }

    /**
     * Ensures that the partition is listed in the purge queue no later than these seconds. Pass
     * {@link TimeBounds#NEVER} for a lane that needs no listing.
     */
    void listNoLaterThan(long expirySecond, long tombstoneSecond) {
        header.expirySecond = Math.min(header.expirySecond, expirySecond);
        // Every visit lists the partition again for the data that it keeps. So the tombstone needs no listing of its
        // own if the expiry visit comes first.
        if (tombstoneSecond < header.expirySecond) {
            header.tombstoneSecond = Math.min(header.tombstoneSecond, tombstoneSecond);
        }
    }

    /**
     * Clears the purge times in the header, so that {@link #save} removes the partition's old listings from the queue.
     * The exception is {@code listing}, which stays in the queue until the caller removes it.
     */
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

    /** Returns the uncompressed size of a wide partition as it is now, or of a packed one as it was last saved. */
    long rawBytes() {
        return content instanceof WideContent ? ((WideContent) content).rawBytes() : packedBytes;
    }

    /**
     * Stores the partition in the form that suits its size, or removes it if it is empty. Then updates the indexes and
     * the purge queue.
     */
    void save() {
        assert header.wide == (content instanceof WideContent) : "The header and the content disagree";
        if (header.wide && rawBytes() < MIN_WIDE_BYTES) {
            pack();
        }
        if (content.isEmpty() && header.deletion.isLive() && !header.filling && !keepsEmpty) {
            remove();
        } else {
            Output packed = header.wide ? null : encodePacked((PackedContent) content);
            if (packed != null) {
                location.put(packed.array(), packed.size());
                packedBytes = packed.size() + (int) header.savedBytes;
            } else {
                putWide();
            }
        }
        tree.addSavedBytes(commit, header.savedBytes - savedBytesBefore);
        // Update the indexes after the partition, so that a reader that finds a new index entry also finds its row.
        indexEdits.forEach(IndexEdit::save);
        tree.queue.move(commit, PurgeQueue.EXPIRY, key, listedExpirySecond, header.expirySecond);
        tree.queue.move(commit, PurgeQueue.TOMBSTONE, key, listedTombstoneSecond, header.tombstoneSecond);
    }

    private void remove() {
        if (wasWide) {
            // The old entry still refers to subtrees that this edit has freed, and removing it would free them again.
            // So first replace it with an entry that has no subtrees.
            tree.partitions.put(commit, key, new byte[0]);
        }
        tree.partitions.remove(commit, key);
        header.savedBytes = 0;
        header.expirySecond = TimeBounds.NEVER;
        header.tombstoneSecond = TimeBounds.NEVER;
    }

    /** Returns the entry's value, or null if the partition is too large to be packed. */
    private @Nullable Output encodePacked(PackedContent packed) {
        if (packed.hasRowLargerThan(MAX_PACKED_ROW_BYTES)) {
            return null;
        }
        Output out = new Output(packedBytes + 256);
        header.savedBytes = 0;
        header.write(out);
        int start = out.size();
        packed.write(out);
        if (out.size() > MAX_PACKED_BYTES && packed.items() > 1) {
            return null;
        }
        byte[] frame = compressor.compress(out.array(), start, out.size() - start);
        if (frame != null) {
            header.savedBytes = (long) out.size() - start - frame.length;
            header.dictionaryId = compressor.currentId();
            out.truncate(0);
            header.write(out);
            out.writeBytes(frame, 0, frame.length);
        }
        return out;
    }

    private void putWide() {
        if (!header.wide) {
            widen();
        }
        WideContent wide = (WideContent) content;
        header.savedBytes = wide.runs().savedBytes();
        Output out = new Output();
        header.write(out);
        location.put(out.array(), out.size(), wide.subtrees());
    }

    private void widen() {
        assert !header.wide;
        TimeBounds times = new TimeBounds();
        Optional.ofNullable(content.row(Clustering.STATIC_CLUSTERING, null)).ifPresent(times::add);
        content.rows(Slice.ALL, false, null).forEachRemaining(times::add);
        content.ranges(Slice.ALL, false).forEachRemaining(range -> times.add(range.deletionTime()));
        PartitionContent wide = WideContent.empty(format, compressor, commit);
        content.copyTo(wide);
        content = wide;
        header.wide = true;
        header.maxTimestamp = times.maxTimestamp;
    }

    private void pack() {
        assert header.wide;
        PartitionContent packed = new PackedContent(format);
        content.copyTo(packed);
        ((WideContent) content).clear();
        content = packed;
        header.wide = false;
    }
}
