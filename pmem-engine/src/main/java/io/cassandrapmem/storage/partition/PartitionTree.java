package io.cassandrapmem.storage.partition;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RowSink;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.jspecify.annotations.Nullable;

/**
 * The partitions that one generation has in one shard, together with their purge queue.
 *
 * <p>Invariants: a commit that changes a partition also updates the partition's index entries and its listings in the
 * purge queue, and a commit that merges an update also lowers the stored minimum timestamp and deletion time. A
 * partition without content and without a deletion is stored only by a {@link HotEdit}. Reads of single
 * partitions return no filling entry.
 *
 * <p>Any thread may call any method. Every change is made inside a commit, and so under the shard's lock. Reads take no
 * lock; they pin the shard. {@link #indexes} is an immutable map that is replaced as a whole under the generation's
 * monitor.
 */
public final class PartitionTree {
    /**
     * This register and the next each store a minimum as {@code Commit.MAX_WORD - minimum}, so that a register's
     * initial value of 0 means "nothing written yet".
     */
    private static final int MIN_TIMESTAMP = 0;

    private static final int MIN_DELETION_SECOND = 1;
    /** The register with the sum of {@link PartitionHeader#savedBytes} over the partitions. */
    private static final int SAVED_BYTES = 2;
    /** A register has room for only the top 48 bits of a timestamp. Rounding down is safe for a lower bound. */
    private static final int TIMESTAMP_SHIFT = 16;

    final TableContext table;
    final Tree partitions;
    final PurgeQueue queue;
    /** The indexes that commits maintain, by slot number. */
    private volatile Map<Long, IndexTree> indexes = Map.of();

    /** Changed only under the shard's lock. */
    private final AtomicLong writtenBytes = new AtomicLong();

    public PartitionTree(TableContext table, Tree partitions, Tree queue) {
        assert partitions.shard().number() == queue.shard().number() : "One commit must be able to change both trees";
        this.table = table;
        this.partitions = partitions;
        this.queue = new PurgeQueue(queue);
    }

    public int shard() {
        return partitions.shard().number();
    }

    /** Sets the indexes, by slot number, that later partition edits update. An edit that has begun is not affected. */
    public void maintain(Map<Long, IndexTree> next) {
        indexes = Map.copyOf(next);
    }

    List<IndexEdit> indexEdits(Commit commit, byte[] key) {
        if (indexes.isEmpty()) {
            return List.of();
        }
        DecoratedKey partition = Keys.decodePartition(key, table.format().metadata().partitioner);
        return indexes.values().stream()
                .map(index -> new IndexEdit(commit, index, partition))
                .collect(Collectors.toList());
    }

    /** Adds a partition's entries to the index in {@code slot}. Returns the ticket of the last commit. */
    long backfill(DecoratedKey partition, byte[] key, long slot) {
        IndexBackfill backfill = new IndexBackfill(this, requireNonNull(indexes.get(slot)), partition, key);
        return commitInSteps(Priority.WRITE, backfill::step, () -> !backfill.isDone());
    }

    /**
     * Runs {@code step} in one commit after another while {@code more} returns true. A commit that is not yet durable
     * keeps a copy of its blocks in memory, so this method lets at most two commits be in that state.
     *
     * @return the ticket of the last commit, which the caller must await; 0 if no step ran
     */
    private long commitInSteps(Priority priority, Consumer<Commit> step, BooleanSupplier more) {
        long ticket = 0;
        while (more.getAsBoolean()) {
            long previous = ticket;
            ticket = partitions.shard().submit(priority, step);
            partitions.shard().await(previous);
        }
        return ticket;
    }

    /**
     * Merges an update into its partition. The table's column dictionary must contain all of the update's columns.
     *
     * @param repaired true if the update is repaired data, in which case the partition keeps its repair round
     */
    public void merge(Commit commit, byte[] key, PartitionUpdate update, TimeBounds times, boolean repaired) {
        merge(commit, new PartitionEdit(commit, this, key, table.format()), update, times, repaired);
    }

    /**
     * Merges an unrepaired update in a time that is in proportion to the update's size.
     *
     * @throws MergeTooLongException if the merge would have to read a large row or to rewrite far more than the update
     *     holds, or if the update deletes a range or the whole of a wide partition
     */
    public void mergeBriefly(Commit commit, byte[] key, PartitionUpdate update, TimeBounds times) {
        merge(commit, new PartitionEdit(commit, this, key, table.format(), true), update, times, false);
    }

    void merge(Commit commit, PartitionEdit edit, PartitionUpdate update, TimeBounds times, boolean repaired) {
        edit.merge(update, times);
        if (!repaired) {
            edit.header.round = table.repairs().round();
        }
        edit.save();
        table.growth().written(edit.key, edit.rawBytes());
        writtenBytes.setOpaque(writtenBytes.getPlain() + commit.allocatedBytes());
        lowerMinimum(commit, MIN_TIMESTAMP, (times.minTimestamp() - Long.MIN_VALUE) >>> TIMESTAMP_SHIFT);
        lowerMinimum(commit, MIN_DELETION_SECOND, Math.min(times.minDeletionSecond(), Commit.MAX_WORD));
    }

    private void lowerMinimum(Commit commit, int register, long value) {
        partitions.setRegister(
                commit, register, Math.max(partitions.register(commit, register), Commit.MAX_WORD - value));
    }

    void addSavedBytes(Commit commit, long bytes) {
        if (bytes != 0) {
            partitions.setRegister(commit, SAVED_BYTES, Math.max(0, partitions.register(commit, SAVED_BYTES) + bytes));
        }
    }

    /** Removes a partition and its index entries, leaving no tombstone. Returns the ticket of the last commit. */
    long erase(byte[] key) {
        boolean[] done = {false};
        return commitInSteps(
                Priority.RECLAIM,
                commit -> {
                    PartitionEdit edit = new PartitionEdit(commit, this, key, table.format());
                    done[0] = edit.eraseSome();
                    edit.save();
                },
                () -> !done[0]);
    }

    /**
     * Purges one partition, whether or not it is due. The partition is first listed in the purge queue as due now, so
     * that the background purge repeats the visit if this one is cut short.
     *
     * @param pace called before each purge commit; may sleep, and returns false to stop
     * @param tickets receives the tickets that the caller must await
     * @return true if the visit finished; false if {@code pace} stopped it
     */
    boolean purge(byte[] key, PurgeRules rules, BooleanSupplier pace, LongConsumer tickets) {
        tickets.accept(partitions.shard().submit(Priority.RECLAIM, commit -> {
            PartitionEdit edit = new PartitionEdit(commit, this, key, table.format());
            edit.listNoLaterThan(0, TimeBounds.NEVER);
            edit.save();
        }));
        PartitionPurge purge = new PartitionPurge(this, PurgeQueue.key(PurgeQueue.EXPIRY, 0, key), rules);
        tickets.accept(commitInSteps(Priority.RECLAIM, purge::step, () -> !purge.isDone() && pace.getAsBoolean()));
        return purge.isDone();
    }

    /** Reads a partition for a {@linkplain ReaderKind#CLIENT client query}. Returns null if it does not exist. */
    public @Nullable UnfilteredRowIterator read(DecoratedKey decorated, byte[] key, ReadSelection selection) {
        return read(decorated, key, ReaderKind.CLIENT, selection);
    }

    @Nullable
    UnfilteredRowIterator read(DecoratedKey decorated, byte[] key, ReaderKind reader, ReadSelection selection) {
        Compressor compressor = table.compressor();
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, SmallPartition.MAX_BYTES);
            EntryScan.requireLive(partitions);
            return entry == null || PartitionHeader.isFilling(entry)
                    ? null
                    : PartitionRows.of(table, compressor, decorated, entry, pin, reader, selection);
        }
    }

    /** Returns the partition's approximate number of cells, or 0 if the partition does not exist. */
    long estimateCells(byte[] key) {
        Compressor compressor = table.compressor();
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, SmallPartition.MAX_BYTES);
            return entry == null ? 0 : CellEstimate.of(table, compressor, entry, pin);
        }
    }

    void sample(byte[] key, int maxBytes, List<byte[]> sample) {
        Compressor compressor = table.compressor();
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, SmallPartition.MAX_BYTES);
            if (entry != null && entry.isWhole()) {
                ContentSample.add(PartitionRows.contentOf(table, compressor, entry, pin), maxBytes, sample);
            }
        }
    }

    /**
     * Returns a copy of a small partition, an empty result if the partition does not exist, or null if it is wide or
     * large. Returning null costs no more than reading a small partition.
     */
    public @Nullable SmallPartition readSmall(byte[] key) {
        Compressor compressor = table.compressor();
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, SmallPartition.MAX_BYTES);
            EntryScan.requireLive(partitions);
            return entry == null
                    ? SmallPartition.absent(table.format())
                    : SmallPartition.of(table.format(), compressor, entry);
        }
    }

    /**
     * Like {@link SmallPartition#project}, but for a wide partition.
     *
     * @return false if the partition is absent, is not wide or has a range tombstone, or if the slices need more than
     *     {@link SmallPartition#MAX_BYTES} to be read. The caller must then discard {@code rows}.
     */
    public boolean projectWide(byte[] key, Slices slices, int limit, RowSink rows) {
        Compressor compressor = table.compressor();
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, 0);
            if (entry == null || entry.subtreeCount() == 0) {
                return false;
            }
            // With a long key, even the header can lie beyond the first block, so load the whole entry.
            Input in = PartitionHeader.input(entry.whole(pin));
            PartitionHeader header = PartitionHeader.read(in);
            WideContent content = (WideContent) header.content(entry, in, table.format(), compressor, pin);
            rows.begin(header.deletion);
            return !header.filling
                    && !content.hasRanges()
                    && content.project(slices, limit, SmallPartition.MAX_BYTES, rows);
        }
    }

    public boolean contains(byte[] key) {
        try (Pin pin = partitions.shard().pin()) {
            return partitions.contains(pin, key);
        }
    }

    /** Scans a range in key order. Small partitions are copied during the scan, which saves a second lookup. */
    public Iterator<StoredPartition> scan(KeyRange range) {
        return scan(range, SmallPartition.MAX_BYTES);
    }

    /** Scans a range in key order, reading only the blocks that hold each partition's key and header. */
    public Iterator<StoredPartition> scanKeys(KeyRange range) {
        return scan(range, 0);
    }

    private Iterator<StoredPartition> scan(KeyRange range, int maxValueBytes) {
        Compressor compressor = table.compressor();
        return Iterators.transform(
                range.in(partitions, maxValueBytes), entry -> new StoredPartition(this, compressor, entry));
    }

    /**
     * Purges up to {@code limit} of the partitions that are due.
     *
     * @param pace called before each commit; may sleep, and returns false to end the purge
     * @param failures receives the exception for each partition that cannot be purged; the partition stays in the queue
     * @return true if the purge stopped at {@code limit}, so that more partitions may be due
     */
    public boolean purge(PurgeRules rules, int limit, BooleanSupplier pace, Consumer<RuntimeException> failures) {
        Shard shard = partitions.shard();
        long ticket = 0;
        int visited = 0;
        try {
            for (byte lane : new byte[] {PurgeQueue.EXPIRY, PurgeQueue.TOMBSTONE}) {
                for (byte[] listing = nextDue(lane, null, rules);
                        listing != null;
                        listing = nextDue(lane, listing, rules)) {
                    PartitionPurge purge = new PartitionPurge(this, listing, rules);
                    try {
                        while (!purge.isDone()) {
                            if (!pace.getAsBoolean()) {
                                return false;
                            }
                            // Await the previous commit, not this one. One pending commit is enough to share the
                            // writers' syncs, and too few to slow the writers' lookups.
                            long previous = ticket;
                            ticket = shard.submit(Priority.RECLAIM, purge::step);

                            shard.await(previous);
                        }
                        if (++visited == limit) {
                            return true;
                        }
                    } catch (HeapDamagedException | FormatException | HeapFullException e) {
                        // A visit needs space to copy the data that it keeps. A visit that finds no space must not
                        // block the visits that would free some.
                        failures.accept(e);
                    }
                }
            }
            return false;
        } finally {
            shard.await(ticket);
        }
    }

    private byte @Nullable [] nextDue(byte lane, byte @Nullable [] after, PurgeRules rules) {
        try (Pin pin = partitions.shard().pin()) {
            return queue.next(pin, lane, after, dueBefore(lane, rules));
        }
    }

    /** Counts the listings in the purge queue that are due, stopping at {@code limit}. */
    public int countDue(PurgeRules rules, int limit) {
        try (Pin pin = partitions.shard().pin()) {
            int expired = queue.count(pin, PurgeQueue.EXPIRY, dueBefore(PurgeQueue.EXPIRY, rules), limit);
            return expired
                    + queue.count(pin, PurgeQueue.TOMBSTONE, dueBefore(PurgeQueue.TOMBSTONE, rules), limit - expired);
        }
    }

    /** Returns the keys that the purge queue lists for a tombstone with a deletion time before this second. */
    public Iterator<DecoratedKey> withTombstonesBefore(long second) {
        return Iterators.transform(
                queue.partitionsDue(PurgeQueue.TOMBSTONE, second),
                key -> Keys.decodePartition(key, table.format().metadata().partitioner));
    }

    private static long dueBefore(byte lane, PurgeRules rules) {
        return lane == PurgeQueue.EXPIRY ? rules.nowSecond() + 1 : rules.gcBeforeSecond();
    }

    public long partitionCount() {
        return readPinned(partitions::entries);
    }

    /** Returns the size of all blocks of the partitions and the purge queue. Indexes are not included. */
    public long sizeBytes() {
        return readPinned(view -> partitions.sizeBytes(view) + queue.sizeBytes(view));
    }

    /** Returns by how much the partitions would grow if their rows were stored one by one, and uncompressed. */
    public long savedBytes() {
        return readPinned(view -> partitions.register(view, SAVED_BYTES));
    }

    /** Returns about how much the updates since the heap was opened have written, including what they replaced. */
    public long writtenBytes() {
        return writtenBytes.getOpaque();
    }

    /** Returns a lower bound of every timestamp that was ever written to this tree. */
    public long minTimestamp() {
        return ((Commit.MAX_WORD - readPinned(view -> partitions.register(view, MIN_TIMESTAMP))) << TIMESTAMP_SHIFT)
                + Long.MIN_VALUE;
    }

    /** Returns a lower bound of the local deletion times ever written, or {@link Cell#NO_DELETION_TIME} if none. */
    public long minDeletionSecond() {
        long stored = readPinned(view -> partitions.register(view, MIN_DELETION_SECOND));
        return stored == 0 ? Cell.NO_DELETION_TIME : Commit.MAX_WORD - stored;
    }

    private long readPinned(ToLongFunction<View> read) {
        try (Pin pin = partitions.shard().pin()) {
            return read.applyAsLong(pin);
        }
    }
}
