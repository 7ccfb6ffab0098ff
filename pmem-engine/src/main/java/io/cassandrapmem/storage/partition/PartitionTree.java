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
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.ProjectedRows;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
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

/** The partitions that one generation has in one shard, with their purge queue. */
public final class PartitionTree {
    /** Registers hold minima as their distance from the largest word, so that the zero they start as means "none". */
    private static final int MIN_TIMESTAMP = 0;

    private static final int MIN_DELETION_SECOND = 1;
    /** A word has room for the top 48 bits of a timestamp, which is close enough for a lower bound. */
    private static final int TIMESTAMP_SHIFT = 16;

    final TableContext table;
    final Tree partitions;
    final PurgeQueue queue;
    /** By slot. */
    private volatile Map<Long, IndexTree> indexes = Map.of();

    public PartitionTree(TableContext table, Tree partitions, Tree queue) {
        this.table = table;
        this.partitions = partitions;
        this.queue = new PurgeQueue(queue);
    }

    public int shard() {
        return partitions.shard().number();
    }

    /** The indexes that every commit from now on keeps in step, by slot. */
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

    /** Returns the ticket of the last commit. */
    long backfill(DecoratedKey partition, byte[] key, long slot) {
        IndexBackfill backfill = new IndexBackfill(this, requireNonNull(indexes.get(slot)), partition, key);
        return inSteps(Priority.WRITE, backfill::step, () -> !backfill.isDone());
    }

    /**
     * Commits a step for as long as there is more to do, and returns the ticket of the last. A commit that waits for a sync keeps
     * a copy of its blocks in memory, so at most two wait.
     */
    private long inSteps(Priority priority, Consumer<Commit> step, BooleanSupplier more) {
        long ticket = 0;
        while (more.getAsBoolean()) {
            long previous = ticket;
            ticket = partitions.shard().submit(priority, step);
            partitions.shard().await(previous);
        }
        return ticket;
    }

    /** Merges an update, whose columns the table's dictionary must cover. */
    public void merge(Commit commit, byte[] key, PartitionUpdate update, TimeBounds times, boolean repaired) {
        merge(commit, new PartitionEdit(commit, this, key, table.format()), update, times, repaired);
    }

    /** The same in a commit of its own, unless the shard is busy or the partition is not small. Returns whether it did. */
    public boolean tryMerge(byte[] key, PartitionUpdate update, TimeBounds times) {
        boolean[] isSmall = {false};
        return partitions.shard().tryCommit(Priority.WRITE, commit -> {
                    Entry entry = partitions.get(commit, key, SmallPartition.MAX_BYTES);
                    isSmall[0] = entry == null || SmallPartition.isSmall(entry);
                    if (isSmall[0]) {
                        merge(
                                commit,
                                new PartitionEdit(commit, this, key, table.format(), entry),
                                update,
                                times,
                                false);
                    }
                })
                && isSmall[0];
    }

    private void merge(Commit commit, PartitionEdit edit, PartitionUpdate update, TimeBounds times, boolean repaired) {
        edit.merge(update, times);
        if (!repaired) {
            edit.header.round = table.repairs().round();
        }
        edit.save();
        lower(commit, MIN_TIMESTAMP, (times.minTimestamp() - Long.MIN_VALUE) >>> TIMESTAMP_SHIFT);
        lower(commit, MIN_DELETION_SECOND, Math.min(times.minDeletionSecond(), Commit.MAX_WORD));
    }

    private void lower(Commit commit, int register, long value) {
        partitions.setRegister(
                commit, register, Math.max(partitions.register(commit, register), Commit.MAX_WORD - value));
    }

    /** Returns the ticket of the last commit. */
    long erase(byte[] key) {
        boolean[] done = {false};
        return inSteps(
                Priority.RECLAIM,
                commit -> {
                    PartitionEdit edit = new PartitionEdit(commit, this, key, table.format());
                    done[0] = edit.eraseSome();
                    edit.save();
                },
                () -> !done[0]);
    }

    /** Purges a partition whether or not it is due. It is listed first, so that a visit which is cut short is made again. */
    boolean purge(byte[] key, PurgeRules rules, BooleanSupplier pace, LongConsumer tickets) {
        tickets.accept(partitions.shard().submit(Priority.RECLAIM, commit -> {
            PartitionEdit edit = new PartitionEdit(commit, this, key, table.format());
            edit.listBy(0, TimeBounds.NEVER);
            edit.save();
        }));
        PartitionPurge purge = new PartitionPurge(this, PurgeQueue.key(PurgeQueue.EXPIRY, 0, key), rules);
        tickets.accept(inSteps(Priority.RECLAIM, purge::step, () -> !purge.isDone() && pace.getAsBoolean()));
        return purge.isDone();
    }

    /** Reads for a client. Null if there is no such partition. */
    public @Nullable UnfilteredRowIterator read(DecoratedKey decorated, byte[] key, ReadSelection selection) {
        return read(decorated, key, ReaderKind.CLIENT, selection);
    }

    @Nullable
    UnfilteredRowIterator read(DecoratedKey decorated, byte[] key, ReaderKind reader, ReadSelection selection) {
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, SmallPartition.MAX_BYTES);
            EntryScan.requireLive(partitions);
            return entry == null ? null : PartitionRows.of(table, decorated, entry, pin, reader, selection);
        }
    }

    /** Zero if there is no such partition. */
    long estimateCells(byte[] key) {
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, SmallPartition.MAX_BYTES);
            return entry == null ? 0 : CellEstimate.of(table, entry, pin);
        }
    }

    /** Null if the partition is wide or large, which takes no longer to find out than to read a small one. */
    public @Nullable SmallPartition readSmall(byte[] key) {
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, SmallPartition.MAX_BYTES);
            EntryScan.requireLive(partitions);
            return entry == null ? SmallPartition.absent(table.format()) : SmallPartition.of(table.format(), entry);
        }
    }

    /** As {@link SmallPartition#project}, for a wide partition. Also false if its slices take more than a small one may. */
    public boolean projectWide(byte[] key, Slices slices, int limit, ProjectedRows rows) {
        try (Pin pin = partitions.shard().pin()) {
            Entry entry = partitions.get(pin, key, 0);
            if (entry == null || entry.subtreeCount() == 0) {
                return false;
            }
            // A long key can leave even the header beyond the first block.
            Input in = PartitionHeader.input(entry.whole(pin));
            PartitionHeader header = PartitionHeader.read(in);
            WideContent content = (WideContent) header.content(entry, in, table.format(), pin);
            return !content.hasRanges()
                    && content.project(
                            slices, header.deletion.markedForDeleteAt(), limit, SmallPartition.MAX_BYTES, rows);
        }
    }

    public boolean contains(byte[] key) {
        try (Pin pin = partitions.shard().pin()) {
            return partitions.contains(pin, key);
        }
    }

    /** Copies small partitions as it goes, which saves looking them up again. */
    public Iterator<StoredPartition> scan(KeyRange range) {
        return scan(range, SmallPartition.MAX_BYTES);
    }

    /** Reads of each partition only the blocks that hold its key and its header. */
    public Iterator<StoredPartition> scanKeys(KeyRange range) {
        return scan(range, 0);
    }

    private Iterator<StoredPartition> scan(KeyRange range, int maxValueBytes) {
        return Iterators.transform(range.in(partitions, maxValueBytes), entry -> new StoredPartition(this, entry));
    }

    /**
     * Visits up to so many of the partitions that are due. Returns whether it stopped at that limit.
     *
     * @param pace is asked before each commit, may sleep, and ends the purge by answering false
     * @param failures hears of each partition that cannot be purged, which stays listed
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
                            // One commit stays in flight: enough to share the
                            // writers' syncs, too few to slow their lookups.
                            long previous = ticket;
                            ticket = shard.submit(Priority.RECLAIM, purge::step);

                            shard.await(previous);
                        }
                        if (++visited == limit) {
                            return true;
                        }
                    } catch (HeapDamagedException | FormatException | HeapFullException e) {
                        // A visit copies what it keeps. One that finds no room must
                        // not hold up those that would make some.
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

    /** How many visits of the purge are due, up to a limit. */
    public int countDue(PurgeRules rules, int limit) {
        try (Pin pin = partitions.shard().pin()) {
            int expired = queue.count(pin, PurgeQueue.EXPIRY, dueBefore(PurgeQueue.EXPIRY, rules), limit);
            return expired
                    + queue.count(pin, PurgeQueue.TOMBSTONE, dueBefore(PurgeQueue.TOMBSTONE, rules), limit - expired);
        }
    }

    private static long dueBefore(byte lane, PurgeRules rules) {
        return lane == PurgeQueue.EXPIRY ? rules.nowSecond() + 1 : rules.gcBeforeSecond();
    }

    public long partitionCount() {
        return ask(partitions::entries);
    }

    /** The size of all its blocks. */
    public long sizeBytes() {
        return ask(view -> partitions.sizeBytes(view) + queue.sizeBytes(view));
    }

    /** A lower bound of every timestamp that was ever written here. */
    public long minTimestamp() {
        return ((Commit.MAX_WORD - ask(view -> partitions.register(view, MIN_TIMESTAMP))) << TIMESTAMP_SHIFT)
                + Long.MIN_VALUE;
    }

    public long minDeletionSecond() {
        long stored = ask(view -> partitions.register(view, MIN_DELETION_SECOND));
        return stored == 0 ? Cell.NO_DELETION_TIME : Commit.MAX_WORD - stored;
    }

    private long ask(ToLongFunction<View> question) {
        try (Pin pin = partitions.shard().pin()) {
            return question.applyAsLong(pin);
        }
    }
}
