package io.cassandrapmem.node.operations;

import com.google.common.collect.Lists;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.node.disk.OrphanSnapshot;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.MemtableHeap;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.tier.TieredTable;
import io.cassandrapmem.node.tier.Tiering;
import io.cassandrapmem.overlay.Capture;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.overlay.ResidentTable;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.time.Instant;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.service.snapshot.TableSnapshot;
import org.apache.cassandra.utils.EstimatedHistogram;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.Pair;
import org.jspecify.annotations.Nullable;

/**
 * Carries out the heap's part of Cassandra's operations on one table. Each call covers all the generations that the
 * table has at that moment, if any.
 *
 * <p>Has no mutable state. Any thread may call it.
 */
public final class TableOperations implements ResidentTable {
    private final PmemTable table;
    private final Tiering tiering;
    private final Collection<? extends MemtableHeap> heaps;
    private final Consumer<Boolean> unloading;

    /**
     * @param unloading detaches the table from the engine. Its argument is true if the table's data is to be dropped.
     */
    public TableOperations(
            PmemTable table, Tiering tiering, Collection<? extends MemtableHeap> heaps, Consumer<Boolean> unloading) {
        this.heaps = heaps;
        this.tiering = tiering;
        this.table = table;
        this.unloading = unloading;
    }

    @Override
    public Pause pause() {
        Pause turns = table.gate.pause();
        Pause cleanup = tiering.find(table).map(TieredTable::beginCleanup).orElse(Pause.NONE);
        return () -> {
            cleanup.close();
            turns.close();
        };
    }

    @Override
    public Capture capture() {
        return HeapCapture.of(table);
    }

    @Override
    public void truncate(boolean snapshot, Truncate truncation) {
        new Truncation(table, tiering).run(snapshot, truncation);
    }

    @Override
    public void beginDrop() {
        table.removal.beginDrop();
    }

    @Override
    public void unload(boolean dropData) {
        tiering.unload(table);
        unloading.accept(dropData);
    }

    @Override
    public @Nullable TableSnapshot snapshot(
            String tag, Instant creationTime, Function<Supplier<List<Descriptor>>, TableSnapshot> snapshot) {
        table.node.disks.failedSnapshots.finishDeleting(OrphanSnapshot.foldersOf(table, tag));
        return table.isInHeap() ? new HeapSnapshot(table, tag).take(creationTime, snapshot) : snapshot.apply(List::of);
    }

    @Override
    public void flush() {
        awaitSpills();
        // As on stock, a guardrail never fails a flush. The job logs any damage that the check meets.
        Job check = table.node.jobs.create(Job.Kind.UPKEEP, table);
        table.writable()
                .ifPresent(memtable ->
                        check.attempt(() -> table.node.guardrails.checkWritten(memtable.generation(), () -> true)));
        check.end();
    }

    private void awaitSpills() {
        // Incremental backups, which keep a table out of the heap, may have been enabled since the engine's last
        // periodic check.
        table.writable().ifPresent(HeapMemtable::leaveIfMisplaced);
        table.node.spiller.awaitAttempts(table);
    }

    @Override
    public boolean cleanUp() {
        String keyspace = table.cfs().getKeyspaceName();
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
        tiering.find(table).ifPresent(tiered -> tiered.willCompact(keys));
        walk(
                OperationType.MAJOR_COMPACTION,
                walk -> keys.forEach(key -> walk.purge(new KeyRange(key, true, key, true))));
    }

    @Override
    public void compact(OperationType type) {
        if (type == OperationType.GARBAGE_COLLECT) {
            GarbageCollection.requirePurgeable(table);
        }
        walk(type, walk -> walk.purge(KeyRange.ALL));
        walk(type, NodetoolScan::checkGuardrails);
        if (type == OperationType.GARBAGE_COLLECT) {
            walk(type, NodetoolScan::renewDictionary);
            tiering.find(table).filter(tiered -> tiered.home().isPresent()).ifPresent(tiered -> {
                GarbageCollection.flushDelta(table);
                tiered.abandon("garbagecollect erases removed values, which the copy may hold");
            });
            GarbageCollection.eraseFreedSpace(table, heaps);
        }
    }

    @Override
    public void verify(boolean invokeFailurePolicy) {
        tiering.find(table).ifPresent(TieredTable::verify);
        try {
            walk(OperationType.VERIFY, NodetoolScan::verify);
        } catch (HeapDamagedException | FormatException e) {
            if (invokeFailurePolicy) {
                table.node.jobs.reportDamage(e);
            }
            throw new IllegalStateException(
                    table + " is damaged. " + Damage.describe(e) + " Run `nodetool scrub` on it.");
        }
    }

    @Override
    public void scrub() {
        tiering.find(table).ifPresent(tiered -> tiered.abandon("the table is being scrubbed"));
        Set<HeapMemtable> damaged = new LinkedHashSet<>();
        walk(OperationType.SCRUB, walk -> walk.findDamage().ifPresent(damaged::add));
        new Scrub(table).mend(damaged);
        if (table.isInHeap()) {
            // Cassandra scrubs the SSTables next, and would skip an SSTable that a read or an absorb has marked as
            // suspect after hitting damage.
            table.cfs().getLiveSSTables().forEach(SSTableReader::unmarkSuspect);
        }
    }

    /**
     * Scans every generation, including a generation whose spill has failed. Spills are awaited before and after the
     * scan, so rows that a spill moves during the scan are in SSTables by the time that the caller processes the
     * SSTables.
     */
    private void walk(OperationType type, Consumer<NodetoolScan> work) {
        awaitSpills();
        table.memtables().forEach(memtable -> NodetoolScan.run(memtable, type, work));
        awaitSpills();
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
        return estimates().keySamples(range, table.cfs().metadata().params.minIndexInterval);
    }

    @Override
    public EstimatedHistogram partitionSizes() {
        return estimates().histogram(StoredPartition::rawBytes);
    }

    @Override
    public EstimatedHistogram cellCounts() {
        return estimates().histogram(Estimates::cellsOf);
    }

    @Override
    public long repairedBytes() {
        return estimates().bytes(true);
    }

    @Override
    public long unrepairedBytes() {
        return estimates().bytes(false);
    }

    private Estimates estimates() {
        return new Estimates(Lists.transform(table.memtables(), HeapMemtable::generation));
    }

    @Override
    public CommitLogPosition replayFloor() {
        return table.record.replayFloor();
    }
}
