package io.cassandrapmem.node.tier;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.HotEntries;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.PartitionRangeReadCommand;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.filter.ClusteringIndexFilter;
import org.apache.cassandra.db.partitions.AbstractUnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.tracing.Tracing;
import org.jspecify.annotations.Nullable;

/**
 * One range query of a whole hot copy. A filling entry is read from the disk. If the copy stops being whole or turns out
 * to be damaged, the rest of the range is read from the disk too. A scan counts no key, and fills no entry.
 *
 * <p>Not thread-safe: it belongs to one query.
 */
final class HotScan extends AbstractUnfilteredPartitionIterator {
    private final HotCopy copy;
    private final long wholeSpell;
    private final PartitionRangeReadCommand command;
    private final ReadExecutionController controller;

    /** Null until the first entry is wanted. */
    private @Nullable Iterator<StoredPartition> entries;

    /** The entry that {@link #hasNext} has found and {@link #next} has not returned yet. */
    private @Nullable StoredPartition found;

    private @Nullable UnfilteredRowIterator lastReturned;

    /** Null while the copy answers. */
    private @Nullable UnfilteredPartitionIterator fromDisk;

    private HotScan(
            HotCopy copy, long wholeSpell, PartitionRangeReadCommand command, ReadExecutionController controller) {
        this.copy = copy;
        this.wholeSpell = wholeSpell;
        this.command = command;
        this.controller = controller;
    }

    /** Returns null unless the copy is whole and has no range in doubt. */
    static @Nullable UnfilteredPartitionIterator of(
            @Nullable HotCopy copy, PartitionRangeReadCommand command, ReadExecutionController controller) {
        long spell = copy == null || !copy.doubts.isEmpty() ? HotEntries.NOT_WHOLE : copy.entries.wholeSpell();
        if (copy == null || spell == HotEntries.NOT_WHOLE) {
            return null;
        }
        Tracing.trace("Scanning the hot copy");
        copy.table.cfs.metric.updateSSTableIteratedInRangeRead(0);
        return new HotScan(copy, spell, command, controller);
    }

    @Override
    public TableMetadata metadata() {
        return command.metadata();
    }

    @Override
    public boolean hasNext() {
        if (found == null && fromDisk == null && !findNext()) {
            fromDisk = readRest();
        }
        return fromDisk != null ? fromDisk.hasNext() : found != null;
    }

    /** Returns false if the copy can no longer say which partition is next. */
    private boolean findNext() {
        try {
            if (entries == null) {
                entries = copy.generation().scan(KeyRange.of(command.dataRange().keyRange()));
            }
            StoredPartition next = Iterators.getNext(entries, null);
            // The check follows the read, so no entry before this one can have been evicted unseen.
            boolean isWhole = copy.entries.isStillWhole(wholeSpell);
            found = isWhole ? next : null;
            return isWhole;
        } catch (HeapException | FormatException e) {
            copy.readFailed(e);
            return false;
        }
    }

    private UnfilteredPartitionIterator readRest() {
        ColumnFamilyStore cfs = copy.table.cfs;
        if (lastReturned == null) {
            return command.queryStorage(cfs, controller);
        }
        AbstractBounds<PartitionPosition> range = command.dataRange().keyRange();
        DecoratedKey done = lastReturned.partitionKey();
        if (done.equals(range.right)) {
            return EmptyIterators.unfilteredPartition(metadata());
        }
        // A page's filter differs only for the range's first key, which the new range excludes.
        return command.forSubRange(AbstractBounds.bounds(done, false, range.right, range.inclusiveRight()), true)
                .queryStorage(cfs, controller);
    }

    @Override
    public UnfilteredRowIterator next() {
        if (!hasNext()) {
            throw new NoSuchElementException();
        }
        if (fromDisk != null) {
            return fromDisk.next();
        }
        lastReturned = read(requireNonNull(found));
        found = null;
        return lastReturned;
    }

    private UnfilteredRowIterator read(StoredPartition entry) {
        DecoratedKey key = entry.partitionKey();
        ClusteringIndexFilter filter = command.dataRange().clusteringIndexFilter(key);
        if (entry.isCopied() && !entry.isFilling()) {
            return filter.getUnfilteredRowIterator(command.columnFilter(), entry);
        }
        SinglePartitionReadCommand one =
                SinglePartitionReadCommand.create(metadata(), command.nowInSec(), key, command.columnFilter(), filter);
        UnfilteredRowIterator rows = HotRead.read(copy, one, controller);
        return rows != null ? rows : one.queryMemtableAndDisk(copy.table.cfs, controller);
    }

    @Override
    public void close() {
        if (lastReturned != null) {
            lastReturned.close();
        }
        if (fromDisk != null) {
            fromDisk.close();
        }
    }
}
