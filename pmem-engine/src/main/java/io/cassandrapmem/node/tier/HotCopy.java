package io.cassandrapmem.node.tier;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.table.RowSource;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.RowSink;
import io.cassandrapmem.storage.partition.Coverage;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.SmallPartition;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.HotEntries;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.dht.Token;
import org.jspecify.annotations.Nullable;

/**
 * A table's hot copy in a running node, from its creation or recovery until it is abandoned: the stored entries, and
 * what the node knows about their relation to the disk.
 *
 * <p>Any thread may read. The monitor of the {@link TieredTable} guards the {@link Fingerprint} and every addition to
 * the lists of pending work. Only the heap's {@link Keeper} removes from those lists, and uses {@link #upkeep}.
 */
final class HotCopy implements RowSource {
    final TieredTable table;
    final TieredHeap heap;
    final HotEntries entries;
    final Fingerprint fingerprint;
    final CopyUpkeep upkeep;

    /** Oldest first. */
    final Queue<Doubt> doubts = new ConcurrentLinkedQueue<>();

    /** The ranges in which a compaction may have purged tombstones that the entries still hold. */
    final Queue<AbstractBounds<Token>> compactedRanges = new ConcurrentLinkedQueue<>();

    /** The keys whose tombstones {@code nodetool forcecompact} may have purged before their time. */
    final Queue<DecoratedKey> compactedKeys = new ConcurrentLinkedQueue<>();

    private final int tableHash;

    HotCopy(TieredTable table, TieredHeap heap, HotEntries entries, Fingerprint fingerprint) {
        this.table = table;
        this.heap = heap;
        this.entries = entries;
        this.fingerprint = fingerprint;
        this.tableHash = table.cfs.metadata.id.hashCode();
        this.upkeep = new CopyUpkeep(this);
    }

    @Override
    public Generation generation() {
        return entries.generation;
    }

    boolean isPartial() {
        return entries.coverage() == Coverage.PARTIAL;
    }

    boolean isInDoubt(DecoratedKey key) {
        return !doubts.isEmpty() && doubts.stream().anyMatch(doubt -> doubt.covers(key.getToken()));
    }

    /** Returns the number under which the heap's {@link FrequencySketch} counts the reads of a key. */
    long hashOf(DecoratedKey key) {
        return ((long) tableHash << Integer.SIZE)
                | Integer.toUnsignedLong(key.getToken().hashCode());
    }

    /** Reads a partition for a client query. Returns null if the disk must answer. */
    @Nullable
    UnfilteredRowIterator read(DecoratedKey key, ReadSelection selection) {
        try {
            return isInDoubt(key) ? null : entries.read(key, selection);
        } catch (HeapException | FormatException e) {
            readFailed(e);
            return null;
        }
    }

    /** Abandons the copy if a read has met damage. Any other failure means that the copy has just been freed. */
    void readFailed(RuntimeException failure) {
        if (Damage.is(failure)) {
            heap.noteIfDamage(failure);
            table.abandon(this, "it is damaged");
        }
    }

    @Override
    public @Nullable SmallPartition readSmall(DecoratedKey key) {
        return isInDoubt(key) ? null : entries.readSmall(key);
    }

    @Override
    public boolean projectWide(DecoratedKey key, Slices slices, int limit, RowSink rows) {
        return !isInDoubt(key) && entries.projectWide(key, slices, limit, rows);
    }

    @Override
    public void recordRead(DecoratedKey key) {
        table.counts.hits.increment();
        // No entry of a whole copy competes for room.
        if (isPartial()) {
            heap.admission.countHit(hashOf(key));
        }
    }

    @Override
    public <T> T runLocalRead(DecoratedKey key, SmallPartition partition, Supplier<T> read) {
        return HotRead.withCopied(this, key, partition, read);
    }
}
