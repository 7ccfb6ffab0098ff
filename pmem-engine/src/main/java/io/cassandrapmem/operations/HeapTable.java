package io.cassandrapmem.operations;

import com.google.common.collect.Lists;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.Standing;
import io.cassandrapmem.overlay.Capture;
import io.cassandrapmem.overlay.Overlay;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.overlay.ResidentTable;
import io.cassandrapmem.partition.KeyRange;
import io.cassandrapmem.partition.StoredPartition;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.EstimatedHistogram;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.Pair;

/** A table as Cassandra's operations see it. Each call works on the generations that it has at that moment, if any. */
public final class HeapTable implements ResidentTable {
    private final ColumnFamilyStore table;
    private final Standing standing;

    public HeapTable(ColumnFamilyStore table, Standing standing) {
        this.table = table;
        this.standing = standing;
    }

    @Override
    public Pause pause() {
        List<Pause> pauses = Lists.newArrayList(standing.gate.pause());
        table.viewManager
                .allViewsCfs()
                .forEach(view -> pauses.add(Overlay.table(view).pause()));
        return () -> pauses.forEach(Pause::close);
    }

    @Override
    public Capture capture() {
        return new HeapCapture(table, standing.gate.pause());
    }

    @Override
    public boolean cleanUp() {
        String keyspace = table.getKeyspaceName();
        if (!StorageService.instance
                .getTokenMetadata()
                .getPendingRanges(keyspace, FBUtilities.getBroadcastAddressAndPort())
                .isEmpty()) {
            return false;
        }
        Set<Range<Token>> owned =
                StorageService.instance.getLocalReplicas(keyspace).ranges();
        walk(OperationType.CLEANUP, walk -> walk.eraseAllBut(owned));
        return true;
    }

    @Override
    public void compactRanges(Collection<Range<Token>> ranges) {
        walk(OperationType.MAJOR_COMPACTION, walk -> KeyRange.of(ranges).forEach(walk::purge));
    }

    @Override
    public void compactKeys(Collection<DecoratedKey> keys) {
        walk(
                OperationType.MAJOR_COMPACTION,
                walk -> keys.forEach(key -> walk.purge(new KeyRange(key, true, key, true))));
    }

    @Override
    public void compact(OperationType type) {
        walk(type, walk -> walk.purge(KeyRange.ALL));
    }

    @Override
    public void verify() {
        walk(OperationType.VERIFY, Walk::verify);
    }

    @Override
    public void scrub() {
        walk(OperationType.SCRUB, Walk::scrub);
    }

    /** Rows that a spill takes away from under the walk are in SSTables by the time that the caller turns to those. */
    private void walk(OperationType type, Consumer<Walk> work) {
        if (Overlay.residents(table).isEmpty()) {
            return;
        }
        awaitSpills();
        if (table.getCurrentMemtable() instanceof HeapMemtable) {
            Walk.run((HeapMemtable) table.getCurrentMemtable(), type, work);
        }
        awaitSpills();
    }

    private void awaitSpills() {
        table.forceBlockingFlush(ColumnFamilyStore.FlushReason.USER_FORCED);
    }

    @Override
    public long estimatePartitions(Range<Token> range) {
        return estimates().of(List.of(range)).partitions;
    }

    @Override
    public Pair<Long, Long> addEstimate(Range<Token> range, Pair<Long, Long> ofSSTables) {
        Estimates.Estimate heap = estimates().of(List.of(range));
        long partitions = ofSSTables.left + heap.partitions;
        return heap.partitions == 0
                ? ofSSTables
                : Pair.create(partitions, (ofSSTables.left * ofSSTables.right + heap.bytes) / partitions);
    }

    @Override
    public List<DecoratedKey> keySamples(Range<Token> range) {
        return estimates().keySamples(range, table.metadata().params.minIndexInterval);
    }

    @Override
    public EstimatedHistogram partitionSizes() {
        return estimates().histogram(StoredPartition::sizeBytes);
    }

    @Override
    public EstimatedHistogram cellCounts() {
        return estimates().histogram(Estimates::cellsOf);
    }

    private Estimates estimates() {
        return new Estimates(Lists.transform(HeapMemtable.of(table), HeapMemtable::generation));
    }

    @Override
    public CommitLogPosition replayFloor() {
        return standing.replayFloor();
    }
}
