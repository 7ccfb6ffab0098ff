package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Commit;
import java.util.Arrays;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.Row;
import org.jspecify.annotations.Nullable;

/**
 * Collects the changes that one edit of a partition causes in one index, and applies them in the edit's commit. Not
 * thread-safe: used only by the thread that builds the commit.
 */
final class IndexEdit {
    private static final LivenessInfo ANY_LIVENESS = LivenessInfo.create(0, IndexFunction.BEFORE_ANY_EXPIRY);

    private final Commit commit;
    private final IndexTree index;
    private final DecoratedKey partition;
    /** The new value of each changed index key, or an empty optional if the key is to be removed. */
    private final NavigableMap<byte[], Optional<byte[]>> changes = new TreeMap<>(Arrays::compareUnsigned);

    IndexEdit(Commit commit, IndexTree index, DecoratedKey partition) {
        this.commit = commit;
        this.index = index;
        this.partition = partition;
    }

    /**
     * Records the index changes for replacing a row. {@code before} is null for an insert, {@code after} for a removal.
     */
    void replace(@Nullable Row before, @Nullable Row after) {
        NavigableMap<byte[], byte[]> old = new TreeMap<>(Arrays::compareUnsigned);
        if (before != null) {
            index.function.entries(partition, before, old::put);
            if (old.isEmpty() && !before.hasLiveData(IndexFunction.BEFORE_ANY_EXPIRY, false)) {
                // The row may have been live only through a column that has since been dropped. An index on a primary
                // key column then still has an entry for the row, so remove the entries that a live row would have.
                index.function.entries(
                        partition,
                        BTreeRow.noCellLiveRow(before.clustering(), ANY_LIVENESS),
                        (key, value) -> changes.put(key, Optional.empty()));
            }
        }
        NavigableMap<byte[], byte[]> fresh = new TreeMap<>(Arrays::compareUnsigned);
        if (after != null) {
            index.function.admittedEntries(partition, after, fresh::put);
        }
        fresh.forEach((key, value) -> {
            boolean isUnchanged = Arrays.equals(old.remove(key), value);
            if (!isUnchanged || (index.function.mayHaveRefused(value) && !index.tree.contains(commit, key))) {
                changes.put(key, Optional.of(value));
            }
        });
        old.keySet().forEach(key -> changes.put(key, Optional.empty()));
    }

    void save() {
        changes.forEach((key, value) -> value.ifPresentOrElse(
                bytes -> index.tree.put(commit, key, bytes), () -> index.tree.remove(commit, key)));
    }
}
