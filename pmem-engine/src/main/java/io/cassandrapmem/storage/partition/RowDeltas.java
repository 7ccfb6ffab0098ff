package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterables;
import com.google.common.primitives.Bytes;
import com.google.common.primitives.Ints;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.storage.format.ExpiredCells;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RowFormat;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.jspecify.annotations.Nullable;

/**
 * The recent changes to the collections in a wide partition's large rows. A <b>delta</b> is an update that is stored
 * beside its row and merged into the row by each read, so that adding an element does not rewrite the collection. Once
 * a row's deltas reach a fixed share of the row's size, the next write stores the merged row and drops the deltas.
 * So on average a write costs a constant multiple of what it changes.
 *
 * <pre>
 * key    the row's clustering key, then the total size of the row's earlier deltas (4 bytes, big-endian)
 * value  a row
 * </pre>
 *
 * <p>Invariant: only a stored row of more than {@link SmallPartition#MAX_BYTES} has deltas. Like {@link WideContent},
 * an instance changes only its own copy of the subtree, is not thread-safe, and is usable only while its view is open.
 */
final class RowDeltas {
    /** An update is merged into the row's last delta while both together have at most this size. */
    private static final int SMALL_DELTA_BYTES = 384;

    private static final int ROW_BYTES_PER_DELTA_BYTE = 8;

    private final RowFormat format;
    private final View view;
    private Subtree subtree;

    /** The methods that change the deltas may be called only if {@code view} is a {@link Commit}. */
    RowDeltas(RowFormat format, View view, Subtree subtree) {
        this.format = format;
        this.view = view;
        this.subtree = subtree;
    }

    Subtree subtree() {
        return subtree;
    }

    static boolean mayHaveDeltas(int rowBytes) {
        return rowBytes > SmallPartition.MAX_BYTES;
    }

    /** Decodes a stored row, and merges the row's deltas into it. */
    Row decode(StoredRow row, @Nullable ColumnFilter filter) {
        List<Entry> deltas = subtree.isEmpty() || !mayHaveDeltas(row.length) ? List.of() : of(row.clustering(format));
        if (deltas.isEmpty()) {
            return row.decode(format, filter);
        }
        Row merged = ExpiredCells.merge(row.decode(format, null), merge(deltas));
        return filter == null ? merged : ExpiredCells.withoutTtls(merged);
    }

    /** Merges by halves, so that no cell takes part in more than a logarithmic number of merges. */
    private Row merge(List<Entry> deltas) {
        int half = deltas.size() / 2;
        return half == 0
                ? decode(deltas.get(0))
                : Rows.merge(merge(deltas.subList(0, half)), merge(deltas.subList(half, deltas.size())));
    }

    /**
     * Stores an update as a delta of a stored row of this size, without reading the row.
     *
     * @return false if nothing has changed, and the caller must rewrite the row
     */
    boolean tryAdd(int rowBytes, Row update) {
        if (!mayHaveDeltas(rowBytes) || !changesOnlyElementsAndValues(update)) {
            return false;
        }
        byte[] rowKey = keyOf(update.clustering());
        Entry last = last(rowKey);
        int earlierBytes = last == null ? 0 : earlierBytes(last) + last.storedValueLength();
        byte[] delta = format.encodeRow(update);
        if ((long) earlierBytes + delta.length > rowBytes / ROW_BYTES_PER_DELTA_BYTE) {
            return false;
        }
        subtree = last != null && last.storedValueLength() + delta.length <= SMALL_DELTA_BYTES
                ? subtree.put(commit(), last.key(), format.encodeRow(Rows.merge(decode(last.whole(view)), update)))
                : subtree.put(commit(), keyOf(rowKey, earlierBytes), delta);
        return true;
    }

    /**
     * Returns whether an update changes a collection's elements, and deletes nothing larger than an element. The
     * deletion of a value, a collection or a row must rewrite the row, so that the deletion frees space at once.
     */
    private static boolean changesOnlyElementsAndValues(Row update) {
        return update.hasComplex() && update.deletion().isLive() && !Iterables.any(update, RowDeltas::deletesColumn);
    }

    private static boolean deletesColumn(ColumnData data) {
        return data instanceof ComplexColumnData
                ? !((ComplexColumnData) data).complexDeletion().isLive()
                : ((Cell<?>) data).isTombstone();
    }

    /** Drops the deltas of a row. The caller replaces or removes the row in the same commit. */
    void drop(Clustering<?> clustering) {
        of(clustering).forEach(delta -> subtree = subtree.remove(commit(), delta.key()));
    }

    boolean hasAny(Clustering<?> clustering) {
        return last(keyOf(clustering)) != null;
    }

    void clear() {
        subtree = subtree.clear(commit());
    }

    private List<Entry> of(Clustering<?> clustering) {
        byte[] rowKey = keyOf(clustering);
        List<Entry> deltas = new ArrayList<>();
        Cursor cursor = subtree.cursor(view, Scan.after(rowKey));
        for (Entry delta = cursor.next(0); delta != null && belongsTo(delta, rowKey); delta = cursor.next(0)) {
            deltas.add(delta.whole(view));
        }
        return deltas;
    }

    /** Returns the row's last delta, which may not be whole, or null if the row has none. */
    private @Nullable Entry last(byte[] rowKey) {
        Entry delta = subtree.cursor(view, Scan.from(keyOf(rowKey, Integer.MAX_VALUE), true, false))
                .next(0);
        return delta != null && belongsTo(delta, rowKey) ? delta : null;
    }

    private byte[] keyOf(Clustering<?> clustering) {
        return Keys.clustering(format.metadata().comparator, clustering);
    }

    private static byte[] keyOf(byte[] rowKey, int earlierBytes) {
        return Bytes.concat(rowKey, Ints.toByteArray(earlierBytes));
    }

    private static boolean belongsTo(Entry delta, byte[] rowKey) {
        byte[] key = delta.key();
        return Arrays.equals(key, 0, Math.max(0, key.length - Integer.BYTES), rowKey, 0, rowKey.length);
    }

    private static int earlierBytes(Entry delta) {
        byte[] key = delta.key();
        return ByteBuffer.wrap(key).getInt(key.length - Integer.BYTES);
    }

    private Row decode(Entry entry) {
        return format.decodeRow(entry.array(), entry.valueOffset(), entry.valueLength());
    }

    private Commit commit() {
        return (Commit) view;
    }
}
