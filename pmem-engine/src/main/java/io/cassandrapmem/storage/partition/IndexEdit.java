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

/** What one edit of a partition means for one index. */
final class IndexEdit {
    private static final LivenessInfo ANY_LIVENESS = LivenessInfo.create(0, IndexFunction.NO_EXPIRY_YET);

    private final Commit commit;
    private final IndexTree index;
    private final DecoratedKey partition;
    /** The new value of each key, or none for one to remove. */
    private final NavigableMap<byte[], Optional<byte[]>> changes = new TreeMap<>(Arrays::compareUnsigned);

    IndexEdit(Commit commit, IndexTree index, DecoratedKey partition) {
        this.commit = commit;
        this.index = index;
        this.partition = partition;
    }

    void replace(@Nullable Row before, @Nullable Row after) {
        NavigableMap<byte[], byte[]> old = new TreeMap<>(Arrays::compareUnsigned);
        if (before != null) {
            index.indexing.entries(partition, before, old::put);
            if (old.isEmpty() && !before.hasLiveData(IndexFunction.NO_EXPIRY_YET, false)) {
                // A column that has since been dropped may have kept it alive, and so in an index of its key.
                index.indexing.entries(
                        partition,
                        BTreeRow.noCellLiveRow(before.clustering(), ANY_LIVENESS),
                        (key, value) -> changes.put(key, Optional.empty()));
            }
        }
        NavigableMap<byte[], byte[]> fresh = new TreeMap<>(Arrays::compareUnsigned);
        if (after != null) {
            index.indexing.admitted(partition, after, fresh::put);
        }
        fresh.forEach((key, value) -> {
            boolean isUnchanged = Arrays.equals(old.remove(key), value);
            if (!isUnchanged || (index.indexing.mayHaveRefused(value) && !index.tree.contains(commit, key))) {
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
