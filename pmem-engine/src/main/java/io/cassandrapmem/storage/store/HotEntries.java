package io.cassandrapmem.storage.store;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RowSink;
import io.cassandrapmem.storage.partition.Coverage;
import io.cassandrapmem.storage.partition.HotEdit;
import io.cassandrapmem.storage.partition.PartitionPieces;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.SmallPartition;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.util.Iterator;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.LongPredicate;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * The stored part of a table's hot copy: a generation whose entries are complete partitions, and which is no memtable.
 *
 * <p>Invariants: a write changes its delta and its entry in one commit, which a key's common shard allows. A change of
 * the {@link Coverage} is durable before a writer acts on it. Readers stop taking a missing entry for an empty
 * partition before the first entry is evicted.
 *
 * <p>Any thread may read, and writers enter through {@link Put}. One thread at a time may fill, clear and evict entries
 * and change the coverage.
 */
public final class HotEntries {
    /** The value of {@link #wholeSpell} while the copy is not whole. */
    public static final long NOT_WHOLE = 0;

    public final Generation generation;

    /** Numbers the periods in which the copy is whole, so that a reader can tell whether its period has ended. */
    private volatile long wholeSpell;

    private long spells;

    /** @param generation must have the role {@link Role.Hot} */
    public HotEntries(Generation generation) {
        this.generation = generation;
        this.wholeSpell = coverage() == Coverage.WHOLE ? ++spells : NOT_WHOLE;
    }

    /** Creates an empty, partial copy. The copy takes no space until it is {@linkplain #record recorded}. */
    public static HotEntries create(Store store, Supplier<TableMetadata> schema, long fingerprint) {
        Generation generation = store.newGeneration(schema);
        generation.setRole(new Role.Hot(Coverage.PARTIAL, fingerprint));
        return new HotEntries(generation);
    }

    /** Stores the catalogue entry and the trees of all shards, so that no write has to. */
    public void record() {
        RegularAndStaticColumns columns =
                StoredPartition.columnsOf(generation.format().metadata());
        for (int shard = 0; shard < generation.store().heap().shardCount(); shard++) {
            generation.prepareTree(shard, columns);
        }
    }

    public Coverage coverage() {
        return role().coverage;
    }

    public long fingerprint() {
        return role().fingerprint;
    }

    private Role.Hot role() {
        return (Role.Hot) generation.role();
    }

    public void setCoverage(Coverage next) {
        wholeSpell = NOT_WHOLE;
        synchronized (generation) {
            generation.setRole(new Role.Hot(next, fingerprint()));
        }
        wholeSpell = next == Coverage.WHOLE ? ++spells : NOT_WHOLE;
    }

    /** Any thread may call this method. */
    public void setFingerprint(long next) {
        synchronized (generation) {
            if (next != fingerprint()) {
                generation.setRole(new Role.Hot(coverage(), next));
            }
        }
    }

    /** Returns the number of the current period in which the copy is whole, or {@link #NOT_WHOLE}. */
    public long wholeSpell() {
        return generation.isRetired() ? NOT_WHOLE : wholeSpell;
    }

    /** Returns whether the copy has been whole ever since {@link #wholeSpell} returned {@code spell}. */
    public boolean isStillWhole(long spell) {
        return spell != NOT_WHOLE && spell == wholeSpell();
    }

    /** Reads a partition for a client query. Returns null unless the copy knows the whole partition. */
    public @Nullable UnfilteredRowIterator read(DecoratedKey key, ReadSelection selection) {
        long spell = wholeSpell();
        UnfilteredRowIterator rows = generation.isRetired() ? null : generation.read(key, selection);
        return rows == null && spell != NOT_WHOLE && !generation.contains(key) && isStillWhole(spell)
                ? EmptyIterators.unfilteredRow(generation.format().metadata(), key, selection.reversed)
                : rows;
    }

    /** Returns whether {@link #read} would answer for the key. */
    public boolean knows(DecoratedKey key) {
        try (UnfilteredRowIterator rows = read(key, new ReadSelection(Slices.NONE, ColumnFilter.NONE, false))) {
            return rows != null;
        }
    }

    /** As {@link Generation#readSmall}, but returns null for a filling entry, and "unknown" for a cold key. */
    public @Nullable SmallPartition readSmall(DecoratedKey key) {
        long spell = wholeSpell();
        SmallPartition small = generation.isRetired() ? null : generation.readSmall(key);
        return small != null && small.isAbsent() && !isStillWhole(spell)
                ? SmallPartition.unknown(small.format())
                : small;
    }

    /** As {@link Generation#projectWide}, which refuses a filling entry. */
    public boolean projectWide(DecoratedKey key, Slices slices, int limit, RowSink rows) {
        return !generation.isRetired() && generation.projectWide(key, slices, limit, rows);
    }

    /** Returns the change that a write must make here, in the commit that changes its delta. May commit and block. */
    Consumer<Commit> follow(Put put, boolean isBrief) {
        Consumer<Commit> change = tryFollow(put, isBrief);
        if (change != null) {
            return change;
        }
        synchronized (generation) {
            return generation.isRetired()
                    ? commit -> {}
                    : follow(
                            generation.prepareWrite(put.shard.number(), put.update.columns(), put.times), put, isBrief);
        }
    }

    /** As {@link #follow(Put, boolean)}, but returns null where that method would commit. */
    @Nullable
    Consumer<Commit> tryFollow(Put put, boolean isBrief) {
        PartitionTree tree = generation.tryPrepareWrite(put.shard.number(), put.update.columns(), put.times);
        return tree != null ? follow(tree, put, isBrief) : generation.isRetired() ? commit -> {} : null;
    }

    private Consumer<Commit> follow(PartitionTree tree, Put put, boolean isBrief) {
        return commit -> new HotEdit(tree, put.key).follow(commit, put.update, put.times, coverage(), isBrief);
    }

    /**
     * Begins a fill: gives the key an empty filling entry. Every write that the entry will lack is visible in its delta
     * when this method returns, so the caller reads the partition only afterwards.
     */
    public void beginFill(DecoratedKey key) {
        edit(key, Priority.WRITE, (edit, commit) -> edit.clear(commit, true));
    }

    /** Stops the copy from answering for a key, until the key has been filled again. */
    public void invalidate(DecoratedKey key) {
        boolean needsEntry = coverage() != Coverage.PARTIAL;
        if (needsEntry || generation.contains(key)) {
            edit(key, Priority.DELETE, (edit, commit) -> edit.clear(commit, needsEntry));
        }
    }

    /** Removes a key's entry. The copy must be partial. */
    public void evict(DecoratedKey key) {
        assert coverage() == Coverage.PARTIAL : "a missing entry would pass for an empty partition";
        edit(key, Priority.RECLAIM, HotEdit::evict);
    }

    private void edit(DecoratedKey key, Priority priority, BiConsumer<HotEdit, Commit> change) {
        byte[] bytes = Keys.partition(key);
        int shard = generation.shardOf(bytes);
        HotEdit edit = new HotEdit(generation.prepareTree(shard, RegularAndStaticColumns.NONE), bytes);
        generation.store().heap().shard(shard).commit(priority, commit -> change.accept(edit, commit));
    }

    /**
     * Ends a {@linkplain #beginFill fill}: merges the partition into its entry, in commits of bounded size.
     *
     * @param takeRoom receives the estimated size in the heap of each piece, and returns false to stop
     * @return false if {@code takeRoom} has stopped the fill, which leaves the entry filling
     */
    public boolean fill(UnfilteredRowIterator partition, LongPredicate takeRoom, CommitBatch batch) {
        return merge(partition, false, takeRoom, batch);
    }

    /**
     * As {@link #fill}, in a loading copy and without a beginning. Does nothing if the key has an entry. A key without
     * an entry has had no write since the load began, so the partition may have been read at any time since then.
     */
    public boolean load(UnfilteredRowIterator partition, LongPredicate takeRoom, CommitBatch batch) {
        assert coverage() == Coverage.LOADING;
        return generation.contains(partition.partitionKey()) || merge(partition, true, takeRoom, batch);
    }

    private boolean merge(UnfilteredRowIterator partition, boolean creates, LongPredicate takeRoom, CommitBatch batch) {
        PartitionPieces pieces = new PartitionPieces(partition);
        AtomicBoolean isWanted = new AtomicBoolean(true);
        for (boolean isFirst = true; isWanted.get() && pieces.hasNext(); isFirst = false) {
            Put put = new Put(generation, pieces.next());
            if (!takeRoom.test(put.estimateBytes())) {
                return false;
            }
            boolean createsNow = creates && isFirst;
            boolean isLast = !pieces.hasNext();
            HotEdit edit =
                    new HotEdit(generation.prepareWrite(put.shard.number(), put.update.columns(), put.times), put.key);
            batch.submit(
                    put,
                    commit ->
                            isWanted.set(edit.addPiece(commit, put.update, put.times, coverage(), createsNow, isLast)));
        }
        return true;
    }

    /** Returns the keys whose entries may hold a tombstone with a deletion time before this second, in no order. */
    public Iterator<DecoratedKey> withTombstonesBefore(long second) {
        return Iterators.concat(
                Iterators.transform(generation.trees().iterator(), tree -> tree.withTombstonesBefore(second)));
    }
}
