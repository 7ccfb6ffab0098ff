package io.cassandrapmem.storage.store;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.partition.MergeTooLongException;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.TimeBounds;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.jspecify.annotations.Nullable;

/**
 * The ways to merge one update into a generation, in one commit of the update's shard. They differ in how long the
 * caller may have to wait. Immutable.
 */
final class Put {
    /** The usual overhead of an entry in a tree. */
    private static final int ENTRY_BYTES = 64;

    final Shard shard;
    final byte[] key;

    final PartitionUpdate update;
    final TimeBounds times;
    private final Generation generation;
    private final @Nullable HotEntries hotEntries;

    Put(Generation generation, PartitionUpdate update) {
        this.generation = generation;
        this.hotEntries = generation.hotEntries();
        this.update = update;
        this.times = TimeBounds.of(update);
        this.key = Keys.partition(update.partitionKey());
        this.shard = generation.store().heap().shard(generation.shardOf(key));
    }

    /**
     * Merges the update however long that takes, but does not wait until the commit is durable.
     *
     * @param repaired whether every replica is known to have the update
     * @param alongside makes other changes in the same commit
     * @return the ticket of the commit
     */
    long submit(boolean repaired, Consumer<Commit> alongside) {
        PartitionTree tree = generation.prepareWrite(shard.number(), update.columns(), times);
        Consumer<Commit> merge = commit -> {
            alongside.accept(commit);
            tree.merge(commit, key, update, times, repaired);
        };
        return shard.submit(priority(), withHotEntry(merge, false));
    }

    /**
     * As {@link #submit}, but the merge is {@linkplain PartitionTree#mergeBriefly brief} or throws. Returns empty if
     * the shard stays busy.
     */
    OptionalLong trySubmit() {
        Consumer<Commit> merge = briefMerge(generation.prepareWrite(shard.number(), update.columns(), times));
        return shard.trySubmit(priority(), withHotEntry(merge, true));
    }

    /** See {@link Generation#tryPut}. */
    boolean tryCommit() {
        PartitionTree tree = generation.tryPrepareWrite(shard.number(), update.columns(), times);
        Consumer<Commit> merge = tree == null ? null : briefMerge(tree);
        if (merge != null && hotEntries != null) {
            Consumer<Commit> follow = hotEntries.tryFollow(this, true);
            merge = follow == null ? null : merge.andThen(follow);
        }
        try {
            return merge != null && shard.tryCommit(Priority.WRITE, merge);
        } catch (MergeTooLongException e) {
            return false;
        }
    }

    /** Estimates the space that the update would take as a new partition. */
    long estimateBytes() {
        return (long) ENTRY_BYTES + key.length + update.dataSize();
    }

    private Consumer<Commit> withHotEntry(Consumer<Commit> merge, boolean isBrief) {
        return hotEntries == null ? merge : merge.andThen(hotEntries.follow(this, isBrief));
    }

    private Consumer<Commit> briefMerge(PartitionTree tree) {
        return commit -> tree.mergeBriefly(commit, key, update, times);
    }

    private Priority priority() {
        return times.addsData() ? Priority.WRITE : Priority.DELETE;
    }
}
