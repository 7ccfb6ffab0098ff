package io.cassandrapmem.node.shortpath.replica;

import static java.util.Objects.requireNonNull;

import com.google.common.primitives.Ints;
import io.cassandrapmem.art.heap.CacheWatch;
import io.cassandrapmem.node.table.RowSource;
import io.cassandrapmem.node.table.ShortPathMemtable;
import io.cassandrapmem.storage.format.ReadDigest;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.format.RowSink;
import io.cassandrapmem.storage.partition.SmallPartition;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.ReadCommand;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.StorageHook;
import org.apache.cassandra.db.filter.DataLimits;
import org.apache.cassandra.metrics.TableMetrics;
import org.jspecify.annotations.Nullable;

/**
 * This node's copy of one partition, for one read on an event loop. A small partition is copied when the instance is
 * made; a wide partition is read by {@link #scan}. Not thread-safe.
 */
public final class LocalPartition {
    /** Estimates the size of a response, which adds a length to each value and the partition key to each row. */
    private static final int RESPONSE_BYTES_PER_STORED_BYTE = 2;

    private static final int TYPICAL_SLICE_BYTES = 256;

    private final ColumnFamilyStore table;
    private final RowSource source;
    private final CacheWatch cacheWatch;
    private final DecoratedKey key;
    private final long startNanos = System.nanoTime();
    /** Null if the partition is wide or large, or if its entry in a hot copy is filling or in doubt. */
    private final @Nullable SmallPartition small;

    private final RowFormat format;

    private LocalPartition(ColumnFamilyStore table, RowSource source, CacheWatch cacheWatch, DecoratedKey key) {
        this.table = table;
        this.source = source;
        this.key = key;
        this.cacheWatch = cacheWatch;
        this.small = source.readSmall(key);
        cacheWatch.noteRead(startNanos);
        // If a wide partition gains a column between this line and its scan, decoding fails, and the request is
        // declined.
        this.format = small == null ? source.generation().format() : small.format();
    }

    /**
     * Returns null unless a generation or a hot copy may answer for the partition on this node, its heap is
     * cached, and the table has no row cache.
     */
    public static @Nullable LocalPartition of(ColumnFamilyStore table, DecoratedKey key) {
        ShortPathMemtable memtable = ShortPathMemtable.of(table.getCurrentMemtable());
        RowSource source = memtable == null || table.isRowCacheEnabled() ? null : memtable.rowSource();
        if (source == null) {
            return null;
        }
        CacheWatch cacheWatch = source.generation().store().heap().cacheWatch();
        LocalPartition partition = cacheWatch.isCached() ? new LocalPartition(table, source, cacheWatch, key) : null;
        return partition == null || (partition.small != null && partition.small.isUnknown()) ? null : partition;
    }

    /** Runs Cassandra's own local read of this partition, which must be {@linkplain #isSmall small}. */
    public <T> T runLocalRead(Supplier<T> read) {
        return source.runLocalRead(key, requireNonNull(small), read);
    }

    public DecoratedKey key() {
        return key;
    }

    public RowFormat format() {
        return format;
    }

    /** Returns whether the partition is absent or so small that Cassandra's own local read may run on an event loop. */
    public boolean isSmall() {
        return small != null;
    }

    /** Returns whether the partition is small, and no read of it returns as many as {@code rows} rows. */
    public boolean hasFewerRowsThan(int rows) {
        return small != null && small.items() < rows;
    }

    /** Returns a capacity that usually suffices for the rows of a response. */
    public int expectedBytes() {
        return RESPONSE_BYTES_PER_STORED_BYTE * (small == null ? TYPICAL_SLICE_BYTES : small.sizeBytes());
    }

    /**
     * Scans the rows that a command selects, and returns their digest. Returns null if the command needs Cassandra's
     * own local read.
     *
     * @param rows if not null, also receives the rows, and must be discarded if the result is null
     */
    public @Nullable ReadDigest scanForDigest(SinglePartitionReadCommand command, @Nullable RowSink rows) {
        Slices slices = command.clusteringIndexFilter().getSlices(command.metadata());
        DataLimits limits = command.limits();
        if (!format.isFlat()
                || command.isReversed()
                || slices.isEmpty()
                || !command.rowFilter().isEmpty()
                || limits.kind() != DataLimits.Kind.CQL_LIMIT
                || limits.isDistinct()) {
            return null;
        }
        // Cassandra's read treats every tombstone in a memtable as unrepaired.
        long gcBeforeSecond = table.getCompactionStrategyManager().onlyPurgeRepairedTombstones()
                ? Long.MIN_VALUE
                : table.gcBefore(command.nowInSec());
        ReadDigest digest =
                new ReadDigest(format, key.getKey(), command.columnFilter(), command.nowInSec(), gcBeforeSecond);
        int limit = Math.min(limits.count(), limits.perPartitionCount());
        return scan(slices, limit, rows == null ? digest : rows.and(digest)) ? digest : null;
    }

    /**
     * Passes the rows of some slices to a sink, until the sink has {@code limit} live rows.
     *
     * @return false if the sink must be discarded: because the partition has a range tombstone, because the slices are
     *     long, or because Cassandra would warn about the number of tombstones
     */
    public boolean scan(Slices slices, int limit, RowSink rows) {
        boolean isComplete = small == null ? scanWide(slices, limit, rows) : small.project(slices, limit, rows);
        return isComplete
                && rows.tombstones() <= DatabaseDescriptor.getTombstoneWarnThreshold()
                && rows.tombstones() <= DatabaseDescriptor.getTombstoneFailureThreshold();
    }

    private boolean scanWide(Slices slices, int limit, RowSink rows) {
        long scanStartNanos = System.nanoTime();
        boolean isComplete = source.projectWide(key, slices, limit, rows);
        cacheWatch.noteRead(scanStartNanos);
        return isComplete;
    }

    /**
     * Updates the metrics that Cassandra's local read would have updated, after a successful scan.
     *
     * @param command called only while {@code nodetool profileload} samples the table
     */
    public void recordScan(RowSink rows, Supplier<ReadCommand> command) {
        TableMetrics metrics = table.metric;
        long nanos = System.nanoTime() - startNanos;
        metrics.readLatency.addNano(nanos);
        if (metrics.topLocalReadQueryTime.isEnabled()) {
            metrics.topLocalReadQueryTime.addSample(
                    command.get().toCQLString(), Ints.saturatedCast(TimeUnit.NANOSECONDS.toMicros(nanos)));
        }
        ScanTally.LIVE_ROWS.update(metrics.liveScannedHistogram, rows.count());
        ScanTally.TOMBSTONES.update(metrics.tombstoneScannedHistogram, rows.tombstones());
        if (small == null || !small.isAbsent()) {
            ScanTally.SSTABLES.update(metrics.sstablesPerReadHistogram, 0);
            metrics.topReadPartitionFrequency.addSample(key.getKey(), 1);
        }
        if (rows.count() > 0) {
            metrics.topReadPartitionRowCount.addSample(key.getKey(), rows.count());
        }
        if (rows.tombstones() > 0) {
            metrics.topReadPartitionTombstoneCount.addSample(key.getKey(), rows.tombstones());
        }
        source.recordRead(key);
        StorageHook.instance.reportRead(format.metadata().id, key);
    }
}
