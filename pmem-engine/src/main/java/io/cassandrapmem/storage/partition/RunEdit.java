package io.cassandrapmem.storage.partition;

import com.google.common.collect.Lists;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The changes to one stretch of a wide partition's rows. The edit holds the rows of the runs that it has taken in, and
 * {@link #save} cuts them into new runs. An update's rows are sorted, so each run is decoded and encoded once, however
 * many of its rows change.
 *
 * <p>The cuts keep runs dense. Rows that were added at one end leave full runs behind them, other growth splits a run
 * evenly, and a small run joins a neighbour that has room. The run at a growing end of the partition is compressed only
 * once it is full, so that a series does not decompress and compress that run for each row.
 *
 * <p>Not thread-safe. No other edit of the same runs may be open, and the edit is saved at most once.
 */
final class RunEdit {
    /** An edit is saved once it holds more than this, which a row that can have deltas does at once. */
    private static final int MAX_HELD_BYTES = SmallPartition.MAX_BYTES;

    /** A row above this size shares no run with a row like itself, so writes beside it leave it alone. */
    private static final int LARGE_ROW_BYTES = Run.MAX_BYTES / 2;

    private static final int SMALL_RUN_BYTES = Run.MAX_BYTES / 4;

    final SortedRows rows;

    private final Runs runs;
    private final RowFormat format;
    /** The run that the edit began with, if the edit has read that run. */
    private final RunContent original;
    /** The stored runs that {@link #save} replaces. */
    private final List<Run> taken = new ArrayList<>(2);
    /** The lowest key that the edit covers. */
    private final byte[] firstKey;
    /** No stored run that the edit has not taken in begins from {@link #firstKey} up to this key. */
    private final byte[] lastKey;

    private @Nullable Run following;
    private boolean isFollowingKnown;

    private boolean isChanged;

    private RunEdit(Runs runs, RowFormat format, byte[] firstKey, byte[] lastKey, RunContent original) {
        this.runs = runs;
        this.format = format;
        this.original = original;
        this.rows = SortedRows.copyOf(format, original);
        this.firstKey = firstKey;
        this.lastKey = lastKey;
    }

    /** Returns the run that a write of the row with this key should change, or null if the row should begin a run. */
    static @Nullable Run choose(Runs runs, byte[] key) {
        if (key.length == 0) {
            return runs.at(key);
        }
        Run run = runs.first(Scan.from(key, true, false));
        if (run == null) {
            run = runs.first(Scan.after(key));
        }
        return run == null || (isOneLargeRow(run) && run.entry.compareKeyTo(key) != 0) ? null : run;
    }

    private static boolean isOneLargeRow(Run run) {
        return run.rowCount == 1 && run.plainBytes > LARGE_ROW_BYTES;
    }

    /**
     * Begins an edit for the row with this key.
     *
     * @param run the result of {@link #choose}
     * @param needsRow false if the caller is about to replace or remove the row, which then need not be read
     */
    static RunEdit begin(Runs runs, RowFormat format, byte[] key, @Nullable Run run, boolean needsRow) {
        if (run == null) {
            return new RunEdit(runs, format, key, key, RunContent.EMPTY);
        }
        byte[] runKey = run.entry.key();
        int order = Arrays.compareUnsigned(runKey, key);
        boolean isRead = needsRow || order != 0 || run.rowCount > 1;
        RunEdit edit = new RunEdit(
                runs,
                format,
                order < 0 ? runKey : key,
                order < 0 ? key : runKey,
                isRead ? runs.contentOf(run) : RunContent.EMPTY);
        edit.taken.add(run);
        edit.isChanged = !isRead;
        return edit;
    }

    /** Begins an edit that stores the rows of consecutive runs anew, in full runs and with the current dictionary. */
    static RunEdit rewriting(Runs runs, RowFormat format, List<Run> stretch) {
        RunEdit edit = new RunEdit(
                runs,
                format,
                stretch.get(0).entry.key(),
                stretch.get(stretch.size() - 1).entry.key(),
                RunContent.EMPTY);
        edit.taken.addAll(stretch);
        stretch.forEach(run -> runs.rowsOf(run).forEach(edit.rows::append));
        edit.isChanged = true;
        return edit;
    }

    /** Returns whether the row with this key, if it exists, is among {@link #rows}, and may be added to them. */
    boolean covers(byte[] key) {
        if (Arrays.compareUnsigned(key, firstKey) < 0) {
            return false;
        }
        if (Arrays.compareUnsigned(key, lastKey) <= 0) {
            return true;
        }
        if (isStatic()) {
            return false;
        }
        Run next = following();
        return next == null || next.entry.compareKeyTo(key) > 0;
    }

    private boolean isStatic() {
        return firstKey.length == 0;
    }

    private @Nullable Run following() {
        if (!isFollowingKnown) {
            following = runs.first(Scan.after(lastKey));
            isFollowingKnown = true;
        }
        return following;
    }

    /** Notes that the caller has changed {@link #rows}. Returns true if the edit must now be saved. */
    boolean changed() {
        isChanged = true;
        return rows.sizeBytes() > MAX_HELD_BYTES;
    }

    void save() {
        if (!isChanged) {
            return;
        }
        List<List<StoredRow>> pieces = cut();
        if (!pieces.isEmpty() && !isStatic()) {
            joinNeighbour(pieces);
        }
        int growing = growingPiece(pieces);
        List<byte[]> unusedKeys = new ArrayList<>(taken.size());
        for (Run run : taken) {
            runs.forget(run);
            unusedKeys.add(run.entry.key());
        }
        for (int i = 0; i < pieces.size(); i++) {
            RunContent piece = original.changedTo(pieces.get(i));
            byte[] key = keyOf(piece.rows.get(0));
            unusedKeys.removeIf(old -> Arrays.equals(old, key));
            runs.put(key, piece, i != growing || !hasRoomForAnotherRow(piece));
        }
        unusedKeys.forEach(runs::remove);
    }

    /** Returns the index of the piece that has gained rows at an end of the partition, or -1 if that does not matter. */
    private int growingPiece(List<List<StoredRow>> pieces) {
        if (runs.compressor.current() == null || !original.isWorthCompressing()) {
            return -1;
        }
        if (hasGrownAtTheStart()) {
            return 0;
        }
        return hasGrownAtTheEnd() && following() == null ? pieces.size() - 1 : -1;
    }

    private static boolean hasRoomForAnotherRow(RunContent piece) {
        return piece.plainBytes / piece.rows.size() <= Run.MAX_BYTES - piece.plainBytes;
    }

    private byte[] keyOf(StoredRow row) {
        return !original.rows.isEmpty() && row.equals(original.rows.get(0))
                ? taken.get(0).entry.key()
                : WideContent.keyOf(format, row.clustering(format));
    }

    private List<List<StoredRow>> cut() {
        List<StoredRow> all = rows.all();
        if (rows.sizeBytes() <= Run.MAX_BYTES || original.rows.isEmpty() || hasGrownAtTheEnd()) {
            return cut(all, Run.MAX_BYTES);
        }
        if (hasGrownAtTheStart()) {
            return new ArrayList<>(
                    Lists.reverse(Lists.transform(cut(Lists.reverse(all), Run.MAX_BYTES), Lists::reverse)));
        }
        long pieces = (rows.sizeBytes() + Run.MAX_BYTES - 1) / Run.MAX_BYTES;
        return cut(all, (int) (rows.sizeBytes() / pieces));
    }

    private boolean hasGrownAtTheEnd() {
        int last = original.rows.size() - 1;
        return addedRows() > 0 && last >= 0 && rows.all().get(last).equals(original.rows.get(last));
    }

    /** Only a partition's first run can grow at its start, because {@link #choose} prefers the run before a row. */
    private boolean hasGrownAtTheStart() {
        return addedRows() > 0
                && !original.rows.isEmpty()
                && rows.all().get(addedRows()).equals(original.rows.get(0));
    }

    private int addedRows() {
        return rows.all().size() - original.rows.size();
    }

    /** Ends each piece once it has reached the target, or before it would exceed the limit of a run. */
    private static List<List<StoredRow>> cut(List<StoredRow> all, int targetBytes) {
        List<List<StoredRow>> pieces = new ArrayList<>(2);
        int start = 0;
        long bytes = 0;
        for (int end = 1; end <= all.size(); end++) {
            bytes += all.get(end - 1).length;
            if (end == all.size() || bytes >= targetBytes || bytes + all.get(end).length > Run.MAX_BYTES) {
                pieces.add(all.subList(start, end));
                start = end;
                bytes = 0;
            }
        }
        return pieces;
    }

    /** Joins a small last piece with a neighbouring run. A run that has only grown has been through this already. */
    private void joinNeighbour(List<List<StoredRow>> pieces) {
        int last = pieces.size() - 1;
        int bytes = StoredRow.sizeOf(pieces.get(last));
        boolean hasShrunk = !taken.isEmpty() && bytes < taken.get(0).plainBytes;
        if (bytes > SMALL_RUN_BYTES || (last == 0 && !hasShrunk && !original.rows.isEmpty())) {
            return;
        }
        Run preceding = last == 0 && !taken.isEmpty() ? runs.first(Scan.from(firstKey, false, false)) : null;
        if (preceding != null && preceding.plainBytes <= Run.MAX_BYTES - bytes) {
            pieces.set(last, concat(runs.rowsOf(preceding), pieces.get(last)));
            taken.add(preceding);
            return;
        }
        Run next = following();
        if (next != null && next.plainBytes <= Run.MAX_BYTES - bytes) {
            pieces.set(last, concat(pieces.get(last), runs.rowsOf(next)));
            taken.add(next);
        }
    }

    private static List<StoredRow> concat(List<StoredRow> first, List<StoredRow> second) {
        List<StoredRow> both = new ArrayList<>(first);
        both.addAll(second);
        return both;
    }
}
