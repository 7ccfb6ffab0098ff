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
 * A generation's numbered records of updates that its table's views may still lack. A record lies in the shard of its base row,
 * and commits with that row. Any thread may call it.
 */
public final class ViewLog {
    private static final String ROLE = "views";
    private static final int REMOVALS_PER_COMMIT = 64;

    private final Store store;
    private final String treeName;

    /** What is to be stored beside a base row. */
    public static final class Addition {
        final long number;
        final byte[] bytes;

        public Addition(long number, byte[] bytes) {
            this.number = number;
            this.bytes = bytes;
        }
    }

    ViewLog(Store store, long generation) {
        this.store = store;
        this.treeName = Store.treeName(generation, ROLE);
    }

    /** The highest number stored, or -1 if there is no record. Damage counts as the number zero, so that a reader meets it. */
    public long lastNumber() {
        return store.trees(treeName).stream()
                .mapToLong(ViewLog::lastNumberIn)
                .max()
                .orElse(-1);
    }

    /** The records whose numbers lie from one number up to another, in order within each shard. */
    public Iterator<byte[]> between(long first, long end) {
        return Iterators.concat(Iterators.transform(
                store.trees(treeName).iterator(),
                tree -> Iterators.transform(scan(tree, first, end, Tree.MAX_VALUE_BYTES), Entry::value)));
    }

    /**
     * Each shard loses its oldest record first. So a record that a crash leaves is followed by every later one of its base row,
     * and sending them again cannot bring back a row of a view.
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

    /** Returns the step that adds a record to a commit of a shard. */
    Consumer<Commit> adding(int shard, Addition record) {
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
