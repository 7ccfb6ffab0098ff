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

/**
 * The ways to merge one update into a generation, in one commit of the update's shard. They differ in how long the
 * caller may have to wait. Immutable.
 */
final class Put {
    final Shard shard;
    final byte[] key;

    private final Generation generation;
    private final PartitionUpdate update;
    private final TimeBounds times;

    Put(Generation generation, PartitionUpdate update) {
        this.generation = generation;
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
        return shard.submit(priority(), commit -> {
            alongside.accept(commit);
            tree.merge(commit, key, update, times, repaired);
        });
    }

    /**
     * As {@link #submit}, but the merge is {@linkplain PartitionTree#mergeBriefly brief} or throws. Returns empty if
     * the shard stays busy.
     */
    OptionalLong trySubmit() {
        return shard.trySubmit(
                priority(), briefMerge(generation.prepareWrite(shard.number(), update.columns(), times)));
    }

    /** See {@link Generation#tryPut}. */
    boolean tryCommit() {
        PartitionTree tree = generation.tryPrepareWrite(shard.number(), update.columns(), times);
        try {
            return tree != null && shard.tryCommit(Priority.WRITE, briefMerge(tree));
        } catch (MergeTooLongException e) {
            return false;
        }
    }

    private Consumer<Commit> briefMerge(PartitionTree tree) {
        return commit -> tree.mergeBriefly(commit, key, update, times);
    }

    private Priority priority() {
        return times.addsData() ? Priority.WRITE : Priority.DELETE;
    }
}
