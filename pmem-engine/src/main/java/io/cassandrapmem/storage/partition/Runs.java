package io.cassandrapmem.storage.partition;

import com.google.common.collect.AbstractIterator;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.storage.format.Compressor;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A wide partition's subtree of {@linkplain Run runs}, which finds runs by the keys of rows. The static row is a run of
 * its own under {@link #STATIC_KEY}, and only {@link #at} finds it.
 *
 * <p>Invariant: a run's key is that of its first row, and its last row comes before the key of the next run. So the
 * only run that can hold a row is the last one that begins at or before the row.
 *
 * <p>A change replaces the subtree in this object only. Not thread-safe, and usable only while its view is open.
 */
final class Runs {
    static final byte[] STATIC_KEY = {};

    final Compressor compressor;
    private final View view;
    private Subtree subtree;
    private long savedBytes;

    /** The methods that change the runs may be called only if {@code view} is a {@link Commit}. */
    Runs(View view, Compressor compressor, Subtree subtree, long savedBytes) {
        this.view = view;
        this.compressor = compressor;
        this.subtree = subtree;
        this.savedBytes = savedBytes;
    }

    Subtree subtree() {
        return subtree;
    }

    /** Returns the sum of {@link Run#savedBytes} over all runs. */
    long savedBytes() {
        return savedBytes;
    }

    RunContent contentOf(Run run) {
        return run.content(view, compressor);
    }

    List<StoredRow> rowsOf(Run run) {
        return contentOf(run).rows;
    }

    /** Returns the run with exactly this key. */
    @Nullable
    Run at(byte[] key) {
        Entry entry = subtree.get(view, key, 0);
        return entry == null ? null : new Run(entry);
    }

    /** Returns the only run that can hold the row with this key, or null if no run can. */
    @Nullable
    Run holding(byte[] key) {
        if (key.length == 0) {
            return at(key);
        }
        Run run = first(Scan.from(key, true, false));
        return run == null || (run.rowCount == 1 && run.entry.compareKeyTo(key) != 0) ? null : run;
    }

    /** Returns the first run of a scan, unless that is the static row. */
    @Nullable
    Run first(Scan scan) {
        return next(subtree.cursor(view, scan));
    }

    private static @Nullable Run next(Cursor cursor) {
        Entry entry = cursor.next(0);
        return entry == null || entry.compareKeyTo(STATIC_KEY) == 0 ? null : new Run(entry);
    }

    /** Returns the runs of a scan, which ends if it reaches the static row. */
    Iterator<Run> scan(Scan scan) {
        Cursor cursor = subtree.cursor(view, scan);
        return new AbstractIterator<>() {
            @Override
            protected @Nullable Run computeNext() {
                Run run = Runs.next(cursor);
                return run == null ? endOfData() : run;
            }
        };
    }

    /**
     * Returns the runs that can hold rows between the keys of two bounds. A run of one row is returned only if that row
     * lies between the bounds.
     *
     * @param start null if no row can come before the start
     * @param end null if no row can come after the end
     */
    Iterator<Run> between(byte @Nullable [] start, byte @Nullable [] end, boolean reversed) {
        return reversed ? descending(start, end) : ascending(start, end);
    }

    private Iterator<Run> ascending(byte @Nullable [] start, byte @Nullable [] end) {
        Cursor back = start == null ? null : subtree.cursor(view, Scan.from(start, false, false));
        Run before = back == null ? null : next(back);
        Cursor cursor = back == null || before == null ? subtree.cursor(view, Scan.after(STATIC_KEY)) : back;
        if (before != null) {
            cursor.turnAround();
        }
        return new AbstractIterator<>() {
            private @Nullable Run straddling = before == null || before.rowCount == 1 ? null : before;

            @Override
            protected @Nullable Run computeNext() {
                Run run = straddling != null ? straddling : Runs.next(cursor);
                straddling = null;
                return run == null || (end != null && run.entry.compareKeyTo(end) > 0) ? endOfData() : run;
            }
        };
    }

    private Iterator<Run> descending(byte @Nullable [] start, byte @Nullable [] end) {
        Cursor cursor = subtree.cursor(view, Scan.from(end, false, false));
        return new AbstractIterator<>() {
            private boolean hasPassedStart;

            @Override
            protected @Nullable Run computeNext() {
                Run run = hasPassedStart ? null : Runs.next(cursor);
                hasPassedStart = run != null && start != null && run.entry.compareKeyTo(start) < 0;
                return run == null || (hasPassedStart && run.rowCount == 1) ? endOfData() : run;
            }
        };
    }

    /** Stores a run. The caller must first {@link #forget} any run that has this key. */
    void put(byte[] key, RunContent content, boolean mayCompress) {
        byte[] value = Run.encode(content, mayCompress ? compressor : Compressor.NONE);
        subtree = subtree.put((Commit) view, key, value);
        savedBytes += Run.savedBytes(content.rows.size(), content.plainBytes, value.length);
    }

    /** Notes that a run is about to be replaced or removed. */
    void forget(Run run) {
        savedBytes = Math.max(0, savedBytes - run.savedBytes());
    }

    /** Removes a run that the caller has {@linkplain #forget forgotten}. */
    void remove(byte[] key) {
        subtree = subtree.remove((Commit) view, key);
    }

    void clear() {
        subtree = subtree.clear((Commit) view);
        savedBytes = 0;
    }
}
