package io.cassandrapmem.storage.store;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.storage.partition.PurgeRules;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.cassandra.db.partitions.PartitionUpdate;

/**
 * A series of changes to a generation that share their syncs. Each commit is atomic, but a backfill, erase or purge may
 * take several commits. All changes are durable and visible once the batch is closed. A change stays in memory until it
 * is synced, so the batch also syncs whenever a few megabytes are pending.
 *
 * <p>Not thread-safe: one thread uses a batch.
 */
public final class CommitBatch implements AutoCloseable {
    private static final int MAX_UNSYNCED_BYTES = 2 << 20;

    private final Generation generation;
    private final Heap heap;
    /** For each shard, the ticket of the batch's last commit. */
    private final long[] tickets;

    private long unsyncedBytes;

    public CommitBatch(Generation generation) {
        this.generation = generation;
        this.heap = generation.store().heap();
        this.tickets = new long[heap.shardCount()];
    }

    /**
     * Merges an update, without waiting for it to be durable.
     *
     * @param repaired whether every replica is known to have the update
     */
    public void put(PartitionUpdate update, boolean repaired) {
        Put put = new Put(generation, update);
        tickets[put.shard.number()] = put.submit(repaired, commit -> {});
        addUnsynced((long) put.key.length + update.dataSize());
    }

    /** Makes a commit of about the size of the put's update, in the put's shard. */
    void submit(Put put, Consumer<Commit> build) {
        tickets[put.shard.number()] = put.shard.submit(Priority.WRITE, build);
        addUnsynced(put.estimateBytes());
    }

    /** Adds a partition's entries to the index that is being built in {@code slot}. */
    public void backfill(StoredPartition partition, long slot) {
        tickets[partition.shard()] = partition.backfill(slot);
        addUnsynced(partition.sizeBytes());
    }

    /** Removes a partition and leaves no tombstone. */
    public void erase(StoredPartition partition) {
        tickets[partition.shard()] = partition.erase();
        addUnsynced(partition.sizeBytes());
    }

    /** Purges a partition now. Returns true if the purge finished, or false if {@code pace} stopped it. */
    public boolean purge(StoredPartition partition, PurgeRules rules, BooleanSupplier pace) {
        int shard = partition.shard();
        boolean isDone = partition.purge(rules, pace, ticket -> tickets[shard] = Math.max(tickets[shard], ticket));
        addUnsynced(partition.sizeBytes());
        return isDone;
    }

    @Override
    public void close() {
        sync();
    }

    private void addUnsynced(long bytes) {
        unsyncedBytes += bytes;
        if (unsyncedBytes >= MAX_UNSYNCED_BYTES) {
            sync();
        }
    }

    private void sync() {
        for (int shard = 0; shard < tickets.length; shard++) {
            heap.shard(shard).await(tickets[shard]);
        }
        unsyncedBytes = 0;
    }
}
