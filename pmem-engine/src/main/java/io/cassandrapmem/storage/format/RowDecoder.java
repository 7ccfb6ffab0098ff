package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.ALL_FLAGS;
import static io.cassandrapmem.storage.format.RowLayout.DELETION_IS_SHADOWABLE;
import static io.cassandrapmem.storage.format.RowLayout.HAS_DELETION;
import static io.cassandrapmem.storage.format.RowLayout.HAS_LIVENESS;
import static io.cassandrapmem.storage.format.RowLayout.LIVENESS_EXPIRES;
import static io.cassandrapmem.storage.format.RowLayout.STATIC;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.Predicate;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.CellPath;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.utils.BulkIterator;
import org.apache.cassandra.utils.btree.BTree;
import org.apache.cassandra.utils.btree.UpdateFunction;
import org.jspecify.annotations.Nullable;

/**
 * Reads one row in the {@link RowLayout}, in a single pass. Values are views of the input, except for the small values
 * that {@link Input#readValue} copies.
 *
 * <p>The decoder checks the row's structure, and every condition that Cassandra's constructors assert. It does not
 * check the content of values or the order of cell paths.
 *
 * <p>Each row needs a new decoder. Not thread-safe.
 */
final class RowDecoder {
    private final BoundColumn[] columns;
    private final Input in;
    private final CellStamp stamp = new CellStamp();

    private final CellStreaks streaks;

    /**
     * The earliest second at which any part of the row counts as deleted, as {@link BTreeRow} defines it. Computing it
     * here saves {@link BTreeRow} a second pass over the cells.
     */
    private long minDeletionTime = Cell.MAX_DELETION_TIME;
    /** Whether the row is for Cassandra's read path, which must not see the TTLs that {@link ExpiredCells} stores. */
    private boolean isForRead;

    RowDecoder(BoundColumn[] columns, Input in) {
        this.columns = columns;
        this.in = in;
        this.streaks = new CellStreaks(in, stamp);
    }

    /** @param filter the columns that a read fetches, or null to decode the row for merging and storing again */
    Row read(int clusteringSize, @Nullable ColumnFilter filter) {
        isForRead = filter != null;
        int flags = in.readByte();
        if ((flags & ~ALL_FLAGS) != 0) {
            throw in.malformed("the row has unknown flags");
        }
        boolean isStatic = (flags & STATIC) != 0;
        Clustering<?> clustering = isStatic ? Clustering.STATIC_CLUSTERING : readClustering(clusteringSize);
        LivenessInfo liveness = readLiveness(flags);
        Row.Deletion deletion = readDeletion(flags, liveness);
        Predicate<ColumnMetadata> fetched = filter == null || filter.fetchesAllColumns(isStatic)
                ? null
                : filter.fetchedColumns().columns(isStatic).inOrderInclusionTester();
        Object[] tree = readColumns(isStatic, fetched);
        in.expectEnd();

        Row row = BTreeRow.create(clustering, liveness, deletion, tree, minDeletionTime);
        // Cassandra's digest recognises the empty static row by identity.
        return isStatic && row.isEmpty() ? Rows.EMPTY_STATIC_ROW : row;
    }

    /** Reads no further than the clustering. */
    Clustering<?> readClusteringOnly(int clusteringSize) {
        return (in.readByte() & STATIC) != 0 ? Clustering.STATIC_CLUSTERING : readClustering(clusteringSize);
    }

    private Clustering<?> readClustering(int size) {
        ByteBuffer[] values = ClusteringValues.read(in, size, size);
        return size == 0 ? Clustering.EMPTY : Clustering.make(values);
    }

    private LivenessInfo readLiveness(int flags) {
        boolean expires = (flags & LIVENESS_EXPIRES) != 0;
        if ((flags & HAS_LIVENESS) == 0) {
            if (expires) {
                throw in.malformed("the row has a TTL but no timestamp");
            }
            return LivenessInfo.EMPTY;
        }
        stamp.startAt(in.readLong());
        if (stamp.timestamp() == LivenessInfo.NO_TIMESTAMP) {
            throw in.malformed("the row's timestamp is the one that means none");
        }
        if (expires) {
            stamp.readExpiry(in);
            if (stamp.ttl() == LivenessInfo.NO_TTL || stamp.deletionTime() == LivenessInfo.NO_EXPIRATION_TIME) {
                throw in.malformed("the row expires without a TTL or a time");
            }
            minDeletionTime = Math.min(minDeletionTime, stamp.deletionTime());
        }
        return LivenessInfo.withExpirationTime(stamp.timestamp(), stamp.ttl(), stamp.deletionTime());
    }

    private Row.Deletion readDeletion(int flags, LivenessInfo liveness) {
        boolean isShadowable = (flags & DELETION_IS_SHADOWABLE) != 0;
        if ((flags & HAS_DELETION) == 0) {
            if (isShadowable) {
                throw in.malformed("the row is shadowable but not deleted");
            }
            return Row.Deletion.LIVE;
        }
        DeletionTime time = in.readDeletionTime(stamp.timestamp());
        if (time.isLive() || (isShadowable && liveness.timestamp() > time.markedForDeleteAt())) {
            throw in.malformed("the row's deletion deletes nothing");
        }
        minDeletionTime = Long.MIN_VALUE;
        return new Row.Deletion(time, isShadowable);
    }

    /**
     * Returns the row's columns as a {@link BTree}.
     *
     * @param fetched selects the columns to keep; null keeps all
     */
    private Object[] readColumns(boolean isStatic, @Nullable Predicate<ColumnMetadata> fetched) {
        int count = in.readLength();
        if (count > columns.length) {
            throw in.malformed(count + " columns, but the dictionary has " + columns.length);
        }
        Object[] kept = newLeaf(count);
        int keptCount = 0;
        int previousRank = -1;
        for (int i = 0; i < count; i++) {
            BoundColumn column = columns[streaks.beginColumn(columns.length)];
            if (column.rank <= previousRank || column.metadata.isStatic() != isStatic) {
                throw in.malformed("column " + column.metadata + " is out of place");
            }
            previousRank = column.rank;
            boolean isFetched = fetched == null || fetched.test(column.metadata);
            ColumnData data =
                    column.metadata.isSimple() ? readSimple(column, isFetched) : readComplex(column, isFetched);
            if (data != null) {
                kept[keptCount++] = data;
            }
        }
        streaks.expectEndOfStreak();
        return toBTree(kept, keptCount);
    }

    /** Returns null if the column is not fetched, or a DROP removed the cell. */
    private @Nullable Cell<?> readSimple(BoundColumn column, boolean isFetched) {
        int lengthBytes = streaks.readLength(column);
        if (!isFetched || column.isDroppedAt(stamp.timestamp())) {
            in.skip(lengthBytes);
            return null;
        }
        return newCell(column, null, in.readValue(lengthBytes));
    }

    /** Returns null if the column is not fetched, or has neither a cell nor a deletion that survives a DROP. */
    private @Nullable ComplexColumnData readComplex(BoundColumn column, boolean isFetched) {
        streaks.expectEndOfStreak();
        DeletionTime deletion = in.readDeletionTime(stamp.timestamp());
        if (!isFetched || column.isDroppedAt(deletion.markedForDeleteAt())) {
            deletion = DeletionTime.LIVE;
        }
        int count = in.readLength();
        Object[] kept = newLeaf(isFetched ? count : 0);
        int keptCount = 0;
        for (int i = 0; i < count; i++) {
            streaks.beginCell();
            if (!isFetched || column.isDroppedAt(stamp.timestamp())) {
                in.skip(in.readLength());
                in.skip(in.readLength());
            } else {
                CellPath path = CellPath.create(in.readValue(in.readLength()));
                kept[keptCount++] = newCell(column, path, in.readValue(in.readLength()));
            }
        }
        streaks.expectEndOfStreak();

        if (!deletion.isLive()) {
            minDeletionTime = Long.MIN_VALUE;
        } else if (keptCount == 0) {
            return null;
        }
        return ComplexColumnData.unsafeConstruct(column.metadata, toBTree(kept, keptCount), deletion);
    }

    private Cell<?> newCell(BoundColumn column, @Nullable CellPath path, ByteBuffer value) {
        long deletionTime = stamp.deletionTime();
        if (deletionTime != Cell.NO_DELETION_TIME) {
            boolean isTombstone = stamp.ttl() == Cell.NO_TTL;
            minDeletionTime = Math.min(minDeletionTime, isTombstone ? Long.MIN_VALUE : deletionTime);
            if (isTombstone && isForRead && ExpiredCells.holdsTtl(value.remaining())) {
                return BufferCell.tombstone(column.metadata, stamp.timestamp(), deletionTime, path);
            }
        }
        return new BufferCell(column.metadata, stamp.timestamp(), stamp.ttl(), deletionTime, value, path);
    }

    /** A {@link BTree} leaf is an array of odd length, with a null at the end if the number of its items is even. */
    private static Object[] newLeaf(int capacity) {
        return new Object[capacity | 1];
    }

    /**
     * Makes a {@link BTree} of the first {@code count} items of an array from {@link #newLeaf}. May reuse the array.
     */
    private static Object[] toBTree(Object[] sorted, int count) {
        assert (sorted.length & 1) == 1 && count <= sorted.length : "the array is not from newLeaf";
        if (count == 0) {
            return BTree.empty();
        }
        if (count > BTree.MAX_KEYS) {
            try (BulkIterator<Object> items = BulkIterator.of(sorted)) {
                return BTree.build(items, count, UpdateFunction.noOp());
            }
        }
        return sorted.length == (count | 1) ? sorted : Arrays.copyOf(sorted, count | 1);
    }
}
