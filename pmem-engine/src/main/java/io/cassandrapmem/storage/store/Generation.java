package io.cassandrapmem.storage.store;

import com.google.common.base.Suppliers;
import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.ProjectedRows;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.partition.EntryScan;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.ReadSelection;
import io.cassandrapmem.storage.partition.RepairRounds;
import io.cassandrapmem.storage.partition.Salvager;
import io.cassandrapmem.storage.partition.SmallPartition;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.partition.TableContext;
import io.cassandrapmem.storage.partition.TimeBounds;
import java.util.Arrays;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.CloseableIterator;
import org.jspecify.annotations.Nullable;

/**
 * The rows that one memtable of a table holds, spread over the shards by a hash of their key. It goes through three steps, each
 * of which a crash may follow: its first write <b>records</b> it in the catalogue; TRUNCATE, DROP or a finished spill
 * <b>retires</b> it, by one commit; and once no reader is left it is <b>discarded</b>, which gives its trees to the garbage list.
 */
public final class Generation implements TableContext {
    static final String PARTITIONS = "partitions";
    private static final String PURGE_QUEUE = "purge";
    /** Cassandra takes the one below for "no timestamp". */
    private static final long LOWEST_TIMESTAMP = Long.MIN_VALUE + 2;

    private final Store store;
    private final long number;
    private final CatalogueEntry registration;
    private final GenerationIndexes indexes;
    private final ViewLog viewLog;
    private final AtomicReferenceArray<@Nullable PartitionTree> trees;
    private final AtomicLong minTimestamp = new AtomicLong(Long.MAX_VALUE);
    private final AtomicLong minDeletionSecond = new AtomicLong(Cell.NO_DELETION_TIME);
    /** The memtable's own hold, which {@link #discard} ends, and those of {@link #hold}. */
    private final AtomicInteger holds = new AtomicInteger(1);

    private final AtomicBoolean discarded = new AtomicBoolean();

    private volatile Supplier<TableMetadata> schema;

    private volatile @Nullable RowFormat format;

    Generation(Store store, long number, Supplier<TableMetadata> schema) {
        this(store, number, schema, null);
    }

    private Generation(Store store, long number, Supplier<TableMetadata> schema, Catalogue.@Nullable Item item) {
        this.store = store;
        this.number = number;
        this.schema = schema;
        this.trees = new AtomicReferenceArray<>(store.heap().shardCount());
        this.registration = new CatalogueEntry(this, item);
        this.indexes = new GenerationIndexes(this, registration);
        this.viewLog = new ViewLog(store, number);
    }

    /** One that was in the catalogue. Until it is {@linkplain #follow given a schema} it has the one stored with it. */
    Generation(Store store, Catalogue.Item item) {
        this(store, item.number, Suppliers.memoize(() -> item.description.metadata(item.table)), item);
        for (int shard = 0; shard < trees.length(); shard++) {
            Tree partitions = store.forest().find(shard, Store.treeName(number, PARTITIONS));
            Tree queue = store.forest().find(shard, Store.treeName(number, PURGE_QUEUE));
            if (partitions != null && queue != null) {
                PartitionTree tree = new PartitionTree(this, partitions, queue);
                trees.set(shard, tree);
                try {
                    lowerMinima(tree.minTimestamp(), tree.minDeletionSecond());
                } catch (HeapDamagedException e) {
                    // One damaged table must not keep the node from starting. The lowest minima are always safe.
                    lowerMinima(LOWEST_TIMESTAMP, 0);
                }
            }
        }
    }

    public void follow(Supplier<TableMetadata> currentSchema) {
        schema = currentSchema;
    }

    public Store store() {
        return store;
    }

    public long number() {
        return number;
    }

    public GenerationIndexes indexes() {
        return indexes;
    }

    public ViewLog viewLog() {
        return viewLog;
    }

    public TableId tableId() {
        return registration.item().map(item -> item.table).orElseGet(() -> schema.get().id);
    }

    public TableDescription description() {
        return registration.item().map(item -> item.description).orElseGet(() -> TableDescription.of(schema.get()));
    }

    @Override
    @SuppressWarnings(
            "ReferenceEquality") // Both are immutable, and comparing their content would cost more than a read.
    public RowFormat format() {
        RowFormat cached = format;
        TableMetadata metadata = schema.get();
        ColumnDictionary dictionary = registration.dictionary();
        if (cached == null || cached.metadata() != metadata || cached.dictionary() != dictionary) {
            cached = new RowFormat(metadata, dictionary);
            format = cached;
        }
        return cached;
    }

    @Override
    public EncodingStats stats() {
        long timestamp = minTimestamp.get();
        return new EncodingStats(
                timestamp == Long.MAX_VALUE ? LivenessInfo.NO_TIMESTAMP : timestamp,
                minDeletionSecond.get(),
                LivenessInfo.NO_TTL);
    }

    /** A lower bound of its timestamps. */
    public long minTimestamp() {
        return minTimestamp.get();
    }

    /** A lower bound of its local deletion times. */
    public long minDeletionSecond() {
        return minDeletionSecond.get();
    }

    /**
     * Merges an update, and returns once it is durable.
     *
     * @throws HeapFullException if it does not fit; nothing of it has then been written
     */
    public void put(PartitionUpdate update) {
        byte[] key = Keys.partition(update.partitionKey());
        int shard = shardOf(key);
        store.heap().shard(shard).await(submit(shard, key, update, false));
    }

    /** The same, with a record for the {@link ViewLog} in the same commit. */
    public void put(PartitionUpdate update, ViewLog.Addition views) {
        byte[] key = Keys.partition(update.partitionKey());
        int shard = shardOf(key);
        requireNotRetired();
        store.heap().shard(shard).await(submit(shard, key, update, false, viewLog.adding(shard, views)));
    }

    /** Merges a small update into a small partition, if that means no waiting for a lock, for space or for a disk. Returns whether it did. */
    public boolean tryPut(PartitionUpdate update) {
        byte[] key = Keys.partition(update.partitionKey());
        int shard = shardOf(key);
        PartitionTree tree = trees.get(shard);
        if (tree == null
                || isRetired()
                || !covers(update.columns())
                || !store.heap().commitsAtOnce()) {
            return false;
        }
        TimeBounds times = TimeBounds.of(update);
        lowerMinima(times.minTimestamp(), times.minDeletionSecond());
        return tree.tryMerge(key, update, times);
    }

    /** Returns the ticket of the commit. */
    long submit(int shard, byte[] key, PartitionUpdate update, boolean repaired) {
        return submit(shard, key, update, repaired, commit -> {});
    }

    private long submit(int shard, byte[] key, PartitionUpdate update, boolean repaired, Consumer<Commit> alongside) {
        TimeBounds times = TimeBounds.of(update);
        Priority priority = times.addsData() ? Priority.WRITE : Priority.DELETE;
        if (!covers(update.columns())) {
            cover(update.columns());
        }
        PartitionTree tree = treeForWriting(shard);
        // First, so that no reader or compaction ever sees a row that is older than the minima.
        lowerMinima(times.minTimestamp(), times.minDeletionSecond());
        return store.heap().shard(shard).submit(priority, commit -> {
            alongside.accept(commit);
            tree.merge(commit, key, update, times, repaired);
        });
    }

    /** Null if there is no such partition. */
    public @Nullable UnfilteredRowIterator read(DecoratedKey key, ReadSelection selection) {
        byte[] bytes = Keys.partition(key);
        PartitionTree tree = trees.get(shardOf(bytes));
        return tree == null ? null : tree.read(key, bytes, selection);
    }

    /** Null if the partition is wide or large. */
    public @Nullable SmallPartition readSmall(DecoratedKey key) {
        byte[] bytes = Keys.partition(key);
        PartitionTree tree = trees.get(shardOf(bytes));
        return tree == null ? SmallPartition.absent(format()) : tree.readSmall(bytes);
    }

    /** Adds the rows of some slices of a wide partition. Returns false if that takes more than copying a few kilobytes. */
    public boolean projectWide(DecoratedKey key, Slices slices, int limit, ProjectedRows rows) {
        byte[] bytes = Keys.partition(key);
        PartitionTree tree = trees.get(shardOf(bytes));
        return tree != null && tree.projectWide(bytes, slices, limit, rows);
    }

    public boolean contains(DecoratedKey key) {
        byte[] bytes = Keys.partition(key);
        PartitionTree tree = trees.get(shardOf(bytes));
        return tree != null && tree.contains(bytes);
    }

    /**
     * The partitions of a range in token order. It reads no large value, need not be closed, and fails if the generation is
     * discarded under it.
     */
    public Iterator<StoredPartition> scan(KeyRange range) {
        return Iterators.mergeSorted(Iterables.transform(trees(), tree -> tree.scan(range)), StoredPartition::compare);
    }

    /** The same, for a caller that reads few of the partitions or none. */
    public Iterator<StoredPartition> scanKeys(KeyRange range) {
        return Iterators.mergeSorted(
                Iterables.transform(trees(), tree -> tree.scanKeys(range)), StoredPartition::compare);
    }

    /** All that damage has left of its partitions, in token order. Nothing may change them until it is closed. */
    public CloseableIterator<UnfilteredRowIterator> salvage(Salvager.Losses losses) {
        return new Salvager(this, store.trees(Store.treeName(number, PARTITIONS)), losses);
    }

    /**
     * The partitions of several ranges.
     *
     * @param ranges in order, and disjoint
     */
    public Iterator<StoredPartition> scan(List<KeyRange> ranges) {
        return Iterators.concat(Iterators.transform(ranges.iterator(), this::scan));
    }

    /** Those of the shards that it has written to. */
    public List<PartitionTree> trees() {
        return IntStream.range(0, trees.length())
                .mapToObj(trees::get)
                .filter(Objects::nonNull)
                .collect(Collectors.toList());
    }

    /** A counter that is damaged counts as zero, so that figures and the jobs of other tables go on. {@link #checkCounters} reports it. */
    public long partitionCount() {
        return trees().stream()
                .mapToLong(tree -> unlessDamaged(tree::partitionCount, 0))
                .sum();
    }

    /** As {@link #partitionCount}, it passes over damage. */
    public long sizeBytes() {
        return trees().stream()
                        .mapToLong(tree -> unlessDamaged(tree::sizeBytes, 0))
                        .sum()
                + unlessDamaged(indexes::sizeBytes, 0);
    }

    /** Whether it is known to have no partition. */
    public boolean isEmpty() {
        return trees().stream().allMatch(tree -> unlessDamaged(tree::partitionCount, 1) == 0);
    }

    /** Throws a {@link HeapDamagedException} if a counter or a minimum is damaged. */
    public void checkCounters() {
        for (PartitionTree tree : trees()) {
            tree.partitionCount();
            tree.sizeBytes();
            tree.minTimestamp();
            tree.minDeletionSecond();
        }
        indexes.sizeBytes();
    }

    /** Reads, and so checks, what no read of a partition or an index does: the counters, the purge's lists and the view log. */
    public void verifyBookkeeping() {
        checkCounters();
        for (Tree queue : store.trees(Store.treeName(number, PURGE_QUEUE))) {
            new EntryScan(queue, null, true, true, entry -> false, 0).forEachRemaining(checked -> {});
        }
        viewLog.between(0, Long.MAX_VALUE).forEachRemaining(checked -> {});
    }

    private static long unlessDamaged(LongSupplier counter, long fallback) {
        try {
            return counter.getAsLong();
        } catch (HeapDamagedException e) {
            return fallback;
        }
    }

    /** Brings the stored description up to date. */
    public synchronized void schemaChanged() {
        if (!Arrays.equals(
                        description().bytes(), TableDescription.of(schema.get()).bytes())
                && registration.isRecorded()) {
            registration.record(schema.get(), registration.dictionary());
        }
    }

    @Override
    public RepairRounds repairs() {
        return registration.repairs();
    }

    /** Ends the present round of writes, for an incremental repair that is to cover it, and returns its number. */
    public synchronized long endRound() {
        registration.setRepairs(repairs().nextRound());
        return repairs().round() - 1;
    }

    public synchronized void markRepaired(Collection<KeyRange> ranges, long round) {
        registration.setRepairs(repairs().repaired(ranges, round));
    }

    public boolean isOrphan() {
        return registration.isOrphan();
    }

    /** Durably parts it from its table's id. It keeps its rows. */
    public synchronized void markOrphan() {
        registration.markOrphan();
    }

    public boolean isRetired() {
        return registration.isRetired();
    }

    /** Durably ends it. No write may be under way, or follow; reads may. */
    public synchronized void retire() {
        registration.retire();
    }

    /** Gives up the space of a retired generation, as soon as nothing holds it. */
    public void discard() {
        if (!isRetired()) {
            throw new IllegalStateException("Generation " + number + " is still live");
        }
        if (!discarded.getAndSet(true)) {
            release();
        }
    }

    /** Keeps its rows readable until {@link #release}, also if it is discarded. False if they are gone already. */
    public boolean hold() {
        return holds.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
    }

    /** Does nothing if its rows are gone already. */
    public void whileHeld(Runnable work) {
        if (hold()) {
            try {
                work.run();
            } finally {
                release();
            }
        }
    }

    public void release() {
        if (holds.decrementAndGet() == 0) {
            store.dropTrees((generation, role) -> generation == number);
        }
    }

    private boolean covers(RegularAndStaticColumns columns) {
        return registration.isRecorded() && registration.dictionary().covers(columns);
    }

    /** The dictionary is durable, and in every reader's sight, before any row that needs it. */
    private synchronized void cover(RegularAndStaticColumns columns) {
        requireNotRetired();
        if (!covers(columns)) {
            // All of the schema's columns at once, so that ids follow their order and this is rarely needed again.
            registration.record(
                    schema.get(),
                    registration
                            .dictionary()
                            .extendedWith(schema.get().regularAndStaticColumns())
                            .extendedWith(columns));
        }
    }

    private PartitionTree treeForWriting(int shard) {
        requireNotRetired();
        PartitionTree tree = trees.get(shard);
        return tree != null ? tree : plant(shard);
    }

    private synchronized PartitionTree plant(int shard) {
        PartitionTree tree = trees.get(shard);
        if (tree == null) {
            tree = new PartitionTree(
                    this,
                    store.forest().open(shard, Store.treeName(number, PARTITIONS), Priority.DELETE),
                    store.forest().open(shard, Store.treeName(number, PURGE_QUEUE), Priority.DELETE));
            indexes.equip(tree);
            trees.set(shard, tree);
        }
        return tree;
    }

    private void requireNotRetired() {
        if (isRetired()) {
            throw new HeapException("Table " + schema.get() + " was dropped during this write.");
        }
    }

    private void lowerMinima(long timestamp, long deletionSecond) {
        if (timestamp < minTimestamp.get()) {
            minTimestamp.accumulateAndGet(timestamp, Math::min);
        }
        if (deletionSecond < minDeletionSecond.get()) {
            minDeletionSecond.accumulateAndGet(deletionSecond, Math::min);
        }
    }

    /** Part of the format: it decides where stored partitions are looked for. */
    int shardOf(byte[] key) {
        CRC32C crc = new CRC32C();
        crc.update(key);
        return (int) ((crc.getValue() * trees.length()) >>> Integer.SIZE);
    }
}
