package io.cassandrapmem.storage.store;

import com.google.common.base.Suppliers;
import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.format.RowSink;
import io.cassandrapmem.storage.partition.EntryScan;
import io.cassandrapmem.storage.partition.GrowthWatch;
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
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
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
 * The rows of one memtable of a table, or of its hot copy, spread over the shards by a hash of the partition key.
 *
 * <p>A generation goes through three steps, and the heap can be recovered after a crash at any point. The first write
 * <b>records</b> the generation in the catalogue. TRUNCATE, DROP or a finished spill <b>retires</b> it, in one commit.
 * When no reader is left it is <b>discarded</b>, which moves its trees to the garbage list.
 *
 * <p>Invariants: a column is in the stored dictionary before any row uses it. The minimum timestamp and deletion time
 * are lowered before the data that lowers them is visible. A shard's {@link PartitionTree} is given its indexes before
 * it is published in {@link #trees}, and is never replaced.
 *
 * <p>Thread-safe: request threads, Netty's event loops and background jobs use a generation concurrently. Its monitor
 * guards changes to the {@link CatalogueEntry} and the {@link GenerationIndexes}, and the creation of a shard's trees.
 * Reads never take the monitor; a write takes it only to extend the dictionary or to create trees. The monitor is taken
 * before the store's monitor and before a shard's lock, so it must not be taken inside a commit.
 */
public final class Generation implements TableContext {
    static final String PARTITIONS = "partitions";
    private static final String PURGE_QUEUE = "purge";
    /**
     * The minimum to report when the stored minimum is damaged. Cassandra reads {@code Long.MIN_VALUE} as "no
     * timestamp", and this is the lowest value that stays above it when the memtable clears the lowest bit.
     */
    private static final long LOWEST_TIMESTAMP = Long.MIN_VALUE + 2;

    private final Store store;
    private final long number;
    private final CatalogueEntry catalogueEntry;
    private final GenerationIndexes indexes;
    private final ViewLog viewLog;
    private final Compression compression;
    /** By shard number. An element is null until the first write to that shard. */
    private final AtomicReferenceArray<@Nullable PartitionTree> trees;

    private final AtomicLong minTimestamp = new AtomicLong(Long.MAX_VALUE);
    private final AtomicLong minDeletionSecond = new AtomicLong(Cell.NO_DELETION_TIME);
    private final GrowthWatch growth = new GrowthWatch();
    private final HoldCount holds = new HoldCount(this::dropTrees);

    private volatile Supplier<TableMetadata> schema;
    private volatile Supplier<@Nullable HotEntries> hotEntries = () -> null;

    /** A cache that {@link #format()} validates at each call, so threads may race to replace it. */
    private volatile @Nullable RowFormat format;

    Generation(Store store, long number, Supplier<TableMetadata> schema) {
        this(store, number, schema, null);
    }

    private Generation(Store store, long number, Supplier<TableMetadata> schema, Catalogue.@Nullable Item item) {
        this.store = store;
        this.number = number;
        this.schema = schema;
        this.trees = new AtomicReferenceArray<>(store.heap().shardCount());
        this.catalogueEntry = new CatalogueEntry(this, item);
        this.indexes = new GenerationIndexes(this, catalogueEntry);
        this.viewLog = new ViewLog(store, number);
        this.compression = new Compression(this, catalogueEntry);
    }

    /** Loads a generation from its catalogue entry. It uses the stored schema until {@link #useSchema} is called. */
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
                    // A damaged table must not keep the node from starting. The lowest possible minima are always valid
                    // lower bounds.
                    lowerMinima(LOWEST_TIMESTAMP, 0);
                }
            }
        }
    }

    /** Makes the generation take its table's schema from {@code currentSchema} from now on. */
    public void useSchema(Supplier<TableMetadata> currentSchema) {
        schema = currentSchema;
    }

    /** Makes each later write also change the hot copy that the supplier returns at that time, in the same commit. */
    public void writeThroughTo(Supplier<@Nullable HotEntries> current) {
        hotEntries = current;
    }

    @Nullable
    HotEntries hotEntries() {
        return hotEntries.get();
    }

    public Role role() {
        return catalogueEntry.role();
    }

    /** Sets the role. The kind of role must be chosen before the first write. */
    public synchronized void setRole(Role role) {
        assert !isRecorded() || role.flag() == role().flag();
        catalogueEntry.setRole(role);
    }

    /** Returns whether the generation is the only copy of its rows. */
    public boolean isSole() {
        return role().equals(Role.SOLE);
    }

    /** Returns whether the generation has had its first write, and so has entered the catalogue. */
    public boolean isRecorded() {
        return catalogueEntry.isRecorded();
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

    public Compression compression() {
        return compression;
    }

    @Override
    public Compressor compressor() {
        return compression.compressor();
    }

    @Override
    public GrowthWatch growth() {
        return growth;
    }

    public TableId tableId() {
        return catalogueEntry.item().map(item -> item.table).orElseGet(() -> schema.get().id);
    }

    public TableDescription description() {
        return catalogueEntry.item().map(item -> item.description).orElseGet(() -> TableDescription.of(schema.get()));
    }

    @Override
    @SuppressWarnings(
            "ReferenceEquality") // The schema and dictionary are immutable, and equals would cost more than a read.
    public RowFormat format() {
        RowFormat cached = format;
        TableMetadata metadata = schema.get();
        ColumnDictionary dictionary = catalogueEntry.dictionary();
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

    /** Returns a lower bound of the generation's timestamps. */
    public long minTimestamp() {
        return minTimestamp.get();
    }

    /** Returns a lower bound of the generation's local deletion times. */
    public long minDeletionSecond() {
        return minDeletionSecond.get();
    }

    /**
     * Merges an update, and returns once it is durable.
     *
     * @throws io.cassandrapmem.art.HeapFullException if the update does not fit; no part of it has then been written
     */
    public void put(PartitionUpdate update) {
        Put put = new Put(this, update);
        put.shard.await(put.submit(false, commit -> {}));
    }

    /** Like {@link #put(PartitionUpdate)}, and adds a record to the {@link ViewLog} in the same commit. */
    public void put(PartitionUpdate update, ViewLog.NewRecord views) {
        Put put = new Put(this, update);
        requireNotRetired();
        put.shard.await(put.submit(false, viewLog.prepareAdd(put.shard.number(), views)));
    }

    /**
     * Merges a small update {@linkplain PartitionTree#mergeBriefly briefly}, if that needs no waiting for space, for a
     * disk, or for any holder of the shard's lock other than another small update. The caller limits the size of the
     * update.
     *
     * @return true if the update was merged; false if nothing was written
     */
    public boolean tryPut(PartitionUpdate update) {
        return store.heap().commitsAtOnce() && new Put(this, update).tryCommit();
    }

    /** Does what must precede the commit of an update, and returns the tree to merge the update into. */
    PartitionTree prepareWrite(int shard, RegularAndStaticColumns columns, TimeBounds times) {
        PartitionTree tree = prepareTree(shard, columns);
        lowerMinima(times.minTimestamp(), times.minDeletionSecond());
        return tree;
    }

    /** Returns a shard's tree, after storing whatever the tree needs to hold these columns. */
    PartitionTree prepareTree(int shard, RegularAndStaticColumns columns) {
        if (!covers(columns)) {
            extendDictionary(columns);
        }
        return treeForWriting(shard);
    }

    /** As {@link #prepareWrite}, but returns null where that method would have to commit, or would throw. */
    @Nullable
    PartitionTree tryPrepareWrite(int shard, RegularAndStaticColumns columns, TimeBounds times) {
        PartitionTree tree = isRetired() || !covers(columns) ? null : trees.get(shard);
        if (tree != null) {
            lowerMinima(times.minTimestamp(), times.minDeletionSecond());
        }
        return tree;
    }

    /** Reads a partition for a client query. Returns null if the partition does not exist. */
    public @Nullable UnfilteredRowIterator read(DecoratedKey key, ReadSelection selection) {
        byte[] bytes = Keys.partition(key);
        PartitionTree tree = trees.get(shardOf(bytes));
        return tree == null ? null : tree.read(key, bytes, selection);
    }

    /** Returns a copy of a small partition, an empty result if it does not exist, or null if it is wide or large. */
    public @Nullable SmallPartition readSmall(DecoratedKey key) {
        byte[] bytes = Keys.partition(key);
        PartitionTree tree = trees.get(shardOf(bytes));
        return tree == null ? SmallPartition.absent(format()) : tree.readSmall(bytes);
    }

    /**
     * Adds the rows in some slices of a wide partition to {@code rows}, until {@code rows} holds {@code limit}
     * live rows.
     *
     * @return false if the partition is absent, is not wide or has a range tombstone, or if more than a few kilobytes
     *     would have to be read. The caller must then discard {@code rows}.
     */
    public boolean projectWide(DecoratedKey key, Slices slices, int limit, RowSink rows) {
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
     * Returns the partitions of a range in token order. The iterator reads no large value and need not be closed. It
     * throws if the generation's trees are dropped during the scan.
     */
    public Iterator<StoredPartition> scan(KeyRange range) {
        return Iterators.mergeSorted(Iterables.transform(trees(), tree -> tree.scan(range)), StoredPartition::compare);
    }

    /** Like {@link #scan(KeyRange)}, but cheaper for a caller that reads the rows of few partitions or none. */
    public Iterator<StoredPartition> scanKeys(KeyRange range) {
        return Iterators.mergeSorted(
                Iterables.transform(trees(), tree -> tree.scanKeys(range)), StoredPartition::compare);
    }

    /**
     * Returns all partitions that are still readable in a damaged heap, in token order. Nothing may change the
     * generation until the iterator is closed.
     */
    public CloseableIterator<UnfilteredRowIterator> salvage(Salvager.Losses losses) {
        return new Salvager(this, store.trees(Store.treeName(number, PARTITIONS)), losses);
    }

    /**
     * Returns the partitions of several ranges, in token order.
     *
     * @param ranges must be sorted and disjoint
     */
    public Iterator<StoredPartition> scan(List<KeyRange> ranges) {
        return Iterators.concat(Iterators.transform(ranges.iterator(), this::scan));
    }

    /** Returns the partition tree of each shard that the generation has written to. */
    public List<PartitionTree> trees() {
        return IntStream.range(0, trees.length())
                .mapToObj(trees::get)
                .filter(Objects::nonNull)
                .collect(Collectors.toList());
    }

    /**
     * Returns the number of partitions. A damaged counter counts as 0, so that metrics and the jobs of other tables
     * keep working. {@link #checkCounters} reports the damage.
     */
    public long partitionCount() {
        return sum(PartitionTree::partitionCount);
    }

    /** Returns the size of the partitions, purge queues, indexes and dictionaries. A damaged counter counts as 0. */
    public long sizeBytes() {
        return partitionBytes() + unlessDamaged(indexes::sizeBytes, 0) + unlessDamaged(compression::sizeBytes, 0);
    }

    /** As {@link #sizeBytes}, plus what compression and runs save. Uncompressed SSTables would take about as much. */
    public long rawBytes() {
        return sizeBytes() + savedBytes();
    }

    long partitionBytes() {
        return sum(PartitionTree::sizeBytes);
    }

    long savedBytes() {
        return sum(PartitionTree::savedBytes);
    }

    /** See {@link PartitionTree#writtenBytes}. */
    public long writtenBytes() {
        return sum(PartitionTree::writtenBytes);
    }

    private long sum(ToLongFunction<PartitionTree> counter) {
        return trees().stream()
                .mapToLong(tree -> unlessDamaged(() -> counter.applyAsLong(tree), 0))
                .sum();
    }

    /** Returns true if the generation has no partition; false if it has any, or if a counter is damaged. */
    public boolean isEmpty() {
        return trees().stream().allMatch(tree -> unlessDamaged(tree::partitionCount, 1) == 0);
    }

    /** Throws a {@link HeapDamagedException} if a counter or a minimum is damaged. */
    public void checkCounters() {
        for (PartitionTree tree : trees()) {
            tree.partitionCount();
            tree.sizeBytes();
            tree.savedBytes();
            tree.minTimestamp();
            tree.minDeletionSecond();
        }
        indexes.sizeBytes();
    }

    /**
     * Reads the partitions, indexes, counters, purge queues and view log, and throws at the first damage. Reading is
     * enough to verify them: every word and block that is read is tested against its check bits or checksum, and every
     * row is decoded.
     *
     * @param progress is given 0 after each row, and a partition's size after that partition
     */
    public void verify(LongConsumer progress) {
        scan(KeyRange.ALL).forEachRemaining(partition -> {
            try (UnfilteredRowIterator rows = partition.unfilteredIterator()) {
                rows.forEachRemaining(row -> progress.accept(0));
            }
            progress.accept(partition.sizeBytes());
        });
        indexes.verify();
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

    /** Updates the table description in the catalogue, if the generation is recorded and the schema has changed. */
    public synchronized void schemaChanged() {
        if (!Arrays.equals(
                        description().bytes(), TableDescription.of(schema.get()).bytes())
                && catalogueEntry.isRecorded()) {
            catalogueEntry.record(schema.get(), catalogueEntry.dictionary());
        }
    }

    @Override
    public RepairRounds repairs() {
        return catalogueEntry.repairs();
    }

    /**
     * Ends the current {@linkplain RepairRounds round} for an incremental repair, and returns the ended round's number.
     */
    public synchronized long endRound() {
        catalogueEntry.setRepairs(repairs().nextRound());
        return repairs().round() - 1;
    }

    /**
     * Records that a repair of {@code ranges} has succeeded. {@code round} is the repair's {@link #endRound} result.
     */
    public synchronized void markRepaired(Collection<KeyRange> ranges, long round) {
        catalogueEntry.setRepairs(repairs().repaired(ranges, round));
    }

    public boolean isOrphan() {
        return catalogueEntry.isOrphan();
    }

    /**
     * Durably marks the generation as belonging to no table, even if a table with the same id is created. The rows are
     * kept.
     */
    public synchronized void markOrphan() {
        catalogueEntry.markOrphan();
    }

    public boolean isRetired() {
        return catalogueEntry.isRetired();
    }

    /**
     * Durably removes the generation from the catalogue. No write may be in progress or start later. Reads may continue
     * until the generation is discarded.
     */
    public synchronized void retire() {
        catalogueEntry.retire();
    }

    /**
     * Frees the space of a retired generation: now, or when the last {@link #hold} is released. May be called
     * repeatedly.
     */
    public void discard() {
        if (!isRetired()) {
            throw new IllegalStateException("Generation " + number + " is still live");
        }
        holds.releaseOwner();
    }

    /**
     * Keeps the rows readable until {@link #release}, even if the generation is discarded meanwhile.
     *
     * @return false if the rows have already been freed; the caller must then not call {@link #release}
     */
    public boolean hold() {
        return holds.tryAcquire();
    }

    /** Runs {@code work} under a {@link #hold}, or does nothing if the rows have already been freed. */
    public void whileHeld(Runnable work) {
        if (hold()) {
            try {
                work.run();
            } finally {
                release();
            }
        }
    }

    /** Ends one successful {@link #hold}. */
    public void release() {
        holds.release();
    }

    private void dropTrees() {
        store.dropTreesOf(number);
    }

    /** Returns whether the generation is recorded and its dictionary has all of these columns. */
    private boolean covers(RegularAndStaticColumns columns) {
        return catalogueEntry.isRecorded() && catalogueEntry.dictionary().covers(columns);
    }

    /**
     * Adds columns to the dictionary, and records the generation if this is its first write. The new dictionary is
     * durable and visible to all readers before any row that needs it is written.
     */
    private synchronized void extendDictionary(RegularAndStaticColumns columns) {
        requireNotRetired();
        if (!covers(columns)) {
            // Add all of the schema's columns at once, so that their ids follow the schema's column order and the
            // dictionary rarely has to be extended again.
            catalogueEntry.record(
                    schema.get(),
                    catalogueEntry
                            .dictionary()
                            .extendedWith(schema.get().regularAndStaticColumns())
                            .extendedWith(columns));
        }
    }

    private PartitionTree treeForWriting(int shard) {
        requireNotRetired();
        PartitionTree tree = trees.get(shard);
        return tree != null ? tree : createTree(shard);
    }

    private synchronized PartitionTree createTree(int shard) {
        PartitionTree tree = trees.get(shard);
        if (tree == null) {
            tree = new PartitionTree(
                    this,
                    store.forest().open(shard, Store.treeName(number, PARTITIONS), Priority.DELETE),
                    store.forest().open(shard, Store.treeName(number, PURGE_QUEUE), Priority.DELETE));
            indexes.installIndexTrees(tree);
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

    /** Returns the shard of a partition key. This hash is part of the stored format and must never change. */
    int shardOf(byte[] key) {
        CRC32C crc = new CRC32C();
        crc.update(key);
        return (int) ((crc.getValue() * trees.length()) >>> Integer.SIZE);
    }
}
