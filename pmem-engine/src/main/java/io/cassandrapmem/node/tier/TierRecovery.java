package io.cassandrapmem.node.tier;

import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.sstable.SSTableExport;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.HotEntries;
import io.cassandrapmem.storage.store.Role;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.SerializationHeader;
import org.apache.cassandra.db.SystemKeyspace;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.commitlog.CommitLogReplayer;
import org.apache.cassandra.db.commitlog.IntervalSet;
import org.apache.cassandra.io.sstable.SSTableTxnWriter;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ActiveRepairService;
import org.apache.cassandra.service.StorageService;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Deals with the deltas and the hot copy that one table has in one heap at the node's start, after the table has opened
 * and before the commit log is replayed. The replay is never shortened, so dropping all of them is always correct.
 *
 * <p>The copy is kept if it reflects exactly the table's SSTables. It also shows the deltas' writes, of which a
 * periodic commit log can lack the last. So each delta is either written as an SSTable, or its keys are invalidated in
 * the copy.
 *
 * <p>Only the startup thread uses this class.
 */
final class TierRecovery {
    private static final Logger LOG = LoggerFactory.getLogger(TierRecovery.class);

    private final TieredTable table;
    private final ColumnFamilyStore cfs;
    private final Set<Long> logSegments;

    /** @param logSegments the ids of the commit log segments whose unflushed writes will all be replayed */
    TierRecovery(TieredTable table, Set<Long> logSegments) {
        this.table = table;
        this.cfs = table.cfs;
        this.logSegments = logSegments;
    }

    /**
     * Returns the generation that goes on as the table's hot copy, if any. The caller drops all others, and drops all
     * if this method throws.
     */
    Optional<Generation> recover(List<Generation> stored) {
        stored.forEach(generation -> generation.useSchema(cfs.metadata::get));
        long fingerprint = Fingerprint.of(cfs).value();
        Optional<HotEntries> copy = stored.stream()
                .filter(generation -> generation.role() instanceof Role.Hot)
                .map(HotEntries::new)
                .reduce((older, newer) -> newer)
                .filter(entries -> entries.fingerprint() == fingerprint);
        IntervalSet<CommitLogPosition> notReplayed = CommitLogReplayer.persistedIntervals(
                cfs.getLiveSSTables(),
                SystemKeyspace.getTruncatedPosition(cfs.metadata.id),
                StorageService.instance.getLocalHostUUID());
        for (Generation delta : Iterables.filter(stored, generation -> generation.role() instanceof Role.Delta)) {
            if (mayKeep((Role.Delta) delta.role(), notReplayed)) {
                writeSSTable(delta);
            } else if (copy.isPresent()) {
                delta.scanKeys(KeyRange.ALL)
                        .forEachRemaining(entry -> copy.get().invalidate(entry.partitionKey()));
            }
        }
        return copy.filter(table::resume).map(entries -> entries.generation);
    }

    /**
     * A delta's rows are kept only if the replay is about to apply the delta's writes too. Otherwise they could bring
     * back what a TRUNCATE, a restore or a purged tombstone has removed. The last writes of a view or of its base are
     * never kept, because the other table may have lost them.
     */
    private boolean mayKeep(Role.Delta delta, IntervalSet<CommitLogPosition> notReplayed) {
        return logSegments.contains(delta.logSegment)
                && !notReplayed.contains(new CommitLogPosition(delta.logSegment, delta.logOffset))
                && !cfs.metadata().isView()
                && !cfs.viewManager.hasViews();
    }

    /** The SSTable claims no part of the commit log. Cassandra indexes it as it does an imported SSTable. */
    private void writeSSTable(Generation delta) {
        TableMetadata schema = cfs.metadata();
        try (SSTableTxnWriter writer = SSTableTxnWriter.create(
                cfs,
                cfs.newSSTableDescriptor(cfs.getDirectories().getWriteableLocationAsFile(delta.rawBytes())),
                Math.max(1, delta.partitionCount()),
                ActiveRepairService.UNREPAIRED_SSTABLE,
                ActiveRepairService.NO_PENDING_REPAIR,
                /* isTransient= */ false,
                new SerializationHeader(true, schema, StoredPartition.columnsOf(schema), delta.stats()))) {
            long written = SSTableExport.append(
                    Iterators.transform(delta.scan(KeyRange.ALL), StoredPartition::unfilteredIterator), writer::append);
            if (written > 0) {
                cfs.addSSTables(writer.finish(/* openResult= */ true));
                LOG.info("Wrote the {} partitions of a delta of {} to an SSTable", written, table);
            }
        }
    }
}
