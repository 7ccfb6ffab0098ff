package io.cassandrapmem.storage.store;

import com.google.common.collect.Iterators;
import com.google.common.primitives.Longs;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.partition.EntryScan;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;

/**
 * A generation's log of updates that may not have reached the table's materialized views yet. Each record has a number,
 * is stored in the shard of its base row, and is written in the same commit as that row.
 *
 * <p>Thread-safe: all mutable state is in the heap, and changes only inside commits.
 */
public final class ViewLog {
    private static final String ROLE = "views";
    private static final int REMOVALS_PER_COMMIT = 64;

    private final Store store;
    private final String treeName;

    /** A record to be added to the log in the same commit as its base row. */
    public static final class NewRecord {
        final long number;
        final byte[] bytes;

        public NewRecord(long number, byte[] bytes) {
            this.number = number;
            this.bytes = bytes;
        }
    }

    ViewLog(Store store, long generation) {
        this.store = store;
        this.treeName = Store.treeName(generation, ROLE);
    }

    /**
     * Returns the highest record number, or -1 if there is no record. A shard whose log is damaged counts as having
     * record 0, so that the caller goes on to read the log and encounters the damage.
     */
    public long lastNumber() {
        return store.trees(treeName).stream()
                .mapToLong(ViewLog::lastNumberIn)
                .max()
                .orElse(-1);
    }

    /**
     * Returns the records numbered from {@code first} inclusive to {@code end} exclusive, in order within each shard.
     */
    public Iterator<byte[]> between(long first, long end) {
        return Iterators.concat(Iterators.transform(
                store.trees(treeName).iterator(),
                tree -> Iterators.transform(scan(tree, first, end, Tree.MAX_VALUE_BYTES), Entry::value)));
    }

    /**
     * Removes the records with numbers below {@code end}, oldest first within each shard. If a crash leaves a record
     * behind, it therefore also leaves all later records of the same base row. Sending the remaining records again then
     * cannot resurrect a deleted view row.
     */
    public void removeBefore(long end) {
        for (Tree tree : store.trees(treeName)) {
            Iterator<byte[]> keys = Iterators.transform(scan(tree, 0, end, 0), Entry::key);
            for (Iterator<List<byte[]>> batches = Iterators.partition(keys, REMOVALS_PER_COMMIT); batches.hasNext(); ) {
                List<byte[]> batch = batches.next();
                tree.shard().commit(Priority.RECLAIM, commit -> batch.forEach(key -> tree.remove(commit, key)));
            }
        }
    }

    /**
     * Returns an action that adds the record to a commit of the shard. Must be called outside any commit, because
     * creating the shard's log tree takes a commit of its own.
     */
    Consumer<Commit> prepareAdd(int shard, NewRecord record) {
        Tree tree = store.forest().open(shard, treeName, Priority.DELETE);
        return commit -> tree.put(commit, Longs.toByteArray(record.number), record.bytes);
    }

    private static Iterator<Entry> scan(Tree tree, long first, long end, int maxValueBytes) {
        return new EntryScan(
                tree,
                Longs.toByteArray(first),
                true,
                true,
                entry -> Longs.fromByteArray(entry.key()) >= end,
                maxValueBytes);
    }

    private static long lastNumberIn(Tree tree) {
        try (Pin pin = tree.shard().pin()) {
            byte[] key = tree.cursor(pin, Scan.from(null, true, false)).nextKey();
            return key == null ? -1 : Longs.fromByteArray(key);
        } catch (HeapDamagedException e) {
            return 0;
        }
    }
}
