package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.ProjectedRows;
import io.cassandrapmem.storage.format.RowFormat;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.jspecify.annotations.Nullable;

/** A copy of a packed partition of a few kilobytes, or the knowledge that there is no such partition. */
public final class SmallPartition {
    /** Of an entry. A packed partition is larger only if it is a single row, and by much only if format 1 stored it. */
    static final int MAX_BYTES = 16 << 10;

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

    /** Of an entry that was read up to {@link #MAX_BYTES}. */
    static boolean isSmall(Entry entry) {
        return entry.isWhole() && entry.subtreeCount() == 0;
    }

    /** Null if the partition is not small. */
    static @Nullable SmallPartition of(RowFormat format, Entry entry) {
        if (!isSmall(entry)) {
            return null;
        }
        Input in = PartitionHeader.input(entry);
        PartitionHeader header = PartitionHeader.read(in);
        return new SmallPartition(
                format, header.deletion, PackedContent.read(format, entry.array(), in), entry.valueLength());
    }

    public RowFormat format() {
        return format;
    }

    public int sizeBytes() {
        return sizeBytes;
    }

    /** Adds the rows of some slices until there are so many. Returns false if the partition has a range tombstone. */
    public boolean project(Slices slices, int limit, ProjectedRows rows) {
        if (content.hasRanges()) {
            return false;
        }
        for (Slice slice : slices) {
            content.project(slice, deletion.markedForDeleteAt(), limit, rows);
        }
        return true;
    }
}
