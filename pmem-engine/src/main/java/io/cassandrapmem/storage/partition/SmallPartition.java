package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.format.RowSink;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.jspecify.annotations.Nullable;

/**
 * A copy, on the Java heap, of a packed partition of at most about {@link #MAX_BYTES}. A partition that does not exist
 * is represented by an empty instance. Not thread-safe: the content caches the clusterings that it decodes.
 */
public final class SmallPartition {
    /**
     * The largest entry value that a read copies at once. A packed partition exceeds this size only if it holds a
     * single row, and exceeds it by much only if it was written in format 1.
     */
    static final int MAX_BYTES = 16 << 10;

    private static final int UNKNOWN_SIZE = -1;

    private final RowFormat format;
    private final DeletionTime deletion;
    private final PackedContent content;
    private final int sizeBytes;

    private SmallPartition(RowFormat format, DeletionTime deletion, PackedContent content, int sizeBytes) {
        this.format = format;
        this.deletion = deletion;
        this.content = content;
        this.sizeBytes = sizeBytes;
    }

    public static SmallPartition absent(RowFormat format) {
        return new SmallPartition(format, DeletionTime.LIVE, new PackedContent(format), 0);
    }

    /** Returns the result for a key that a hot copy has no entry for, and that may have rows on disk. */
    public static SmallPartition unknown(RowFormat format) {
        return new SmallPartition(format, DeletionTime.LIVE, new PackedContent(format), UNKNOWN_SIZE);
    }

    /**
     * Returns whether an entry holds a small partition. It must have been read with a limit of at most
     * {@link #MAX_BYTES}.
     */
    static boolean isSmall(Entry entry) {
        return entry.isWhole() && entry.subtreeCount() == 0;
    }

    /** Returns null if the entry's partition is not small, or is still being filled. */
    static @Nullable SmallPartition of(RowFormat format, Compressor compressor, Entry entry) {
        if (!isSmall(entry)) {
            return null;
        }
        Input in = PartitionHeader.input(entry);
        PartitionHeader header = PartitionHeader.read(in);
        return header.filling
                ? null
                : new SmallPartition(
                        format,
                        header.deletion,
                        header.packedContent(entry, in, format, compressor),
                        entry.valueLength() + (int) header.savedBytes);
    }

    public RowFormat format() {
        return format;
    }

    /** Returns whether this is an {@link #unknown} result, which must not be read. */
    public boolean isUnknown() {
        return sizeBytes == UNKNOWN_SIZE;
    }

    /** Returns whether the key has no entry. */
    public boolean isAbsent() {
        return sizeBytes == 0;
    }

    /** Returns the partition as Cassandra's own memtable would. */
    public UnfilteredRowIterator read(TableContext table, DecoratedKey key, ReadSelection selection) {
        return PartitionRows.of(table, key, deletion, content, selection, null);
    }

    /** Returns the uncompressed size. */
    public int sizeBytes() {
        return sizeBytes;
    }

    /** Returns the number of stored rows and range tombstones, which no read's number of rows exceeds. */
    public int items() {
        return content.items();
    }

    /**
     * Adds the rows in {@code slices} to {@code rows}, until {@code rows} holds {@code limit} live rows.
     *
     * @return false, with nothing added, if the partition has a range tombstone
     */
    public boolean project(Slices slices, int limit, RowSink rows) {
        if (content.hasRanges()) {
            return false;
        }
        rows.begin(deletion);
        for (Slice slice : slices) {
            content.project(slice, limit, rows);
        }
        return true;
    }
}
