package io.cassandrapmem.node.tier;

import com.google.common.collect.FluentIterable;
import com.google.common.collect.Iterables;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.Coverage;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.HotEntries;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One open table that has, or may get, deltas and a hot copy. It decides when the table has a copy.
 *
 * <p>Thread-safe. This object's monitor guards the start and the abandoning of a copy, the conditions for them, and the
 * copy's fingerprint. It is taken inside the tracker's monitor and inside write groups, so nothing waits for a barrier
 * or takes the tracker's monitor under it. Reads and writes find the copy without the monitor.
 */
public final class TieredTable {
    private static final Logger LOG = LoggerFactory.getLogger(TieredTable.class);

    /** The wait between abandoning a copy and starting the next, in case the cause recurs. */
    private static final long RESTART_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

    public final TierCounts counts = new TierCounts();

    final PmemTable table;
    final ColumnFamilyStore cfs;
    final Job starting;
    final Job upkeep;

    private final SSTableWatch watch = new SSTableWatch(this);
    private volatile @Nullable HotCopy copy;

    /** The heap of the table's newest memtable, or null if that is no delta. */
    private volatile @Nullable TieredHeap home;

    @GuardedBy("this")
    private int suspensions;

    @GuardedBy("this")
    private long startNotBeforeNanos = System.nanoTime();

    @GuardedBy("this")
    private boolean isWatching;

    TieredTable(PmemTable table) {
        this.table = table;
        this.cfs = table.cfs();
        Job.Subject subject = Job.Subject.of(cfs.metadata().params.memtable.configurationKey(), table.tableName());
        this.starting = table.node.jobs.create(Job.Kind.UPKEEP, subject);
        this.upkeep = table.node.jobs.create(Job.Kind.UPKEEP, subject);
    }

    @Nullable
    HotCopy copy() {
        return copy;
    }

    /** Returns the entries that a write to a delta in this heap must change too, if there are any. */
    @Nullable
    HotEntries entriesIn(TieredHeap heap) {
        HotCopy current = copy;
        return current != null && current.heap.equals(heap) ? current.entries : null;
    }

    /** Creates the table's next memtable. */
    public Memtable newDelta(TieredHeap heap, AtomicReference<CommitLogPosition> lowerBound) {
        moveTo(heap);
        DeltaMemtable delta = new DeltaMemtable(this, heap, lowerBound);
        heap.destager.watch(delta);
        return delta;
    }

    /** Must be called before a memtable that is no delta takes a write. */
    public void leaveHeap() {
        moveTo(null);
    }

    private synchronized void moveTo(@Nullable TieredHeap next) {
        TieredHeap previous = home;
        if (!Objects.equals(previous, next)) {
            abandon("the table has left the heap");
            Optional.ofNullable(previous).ifPresent(heap -> heap.tables().remove(this));
            home = next;
            Optional.ofNullable(next).ifPresent(heap -> heap.tables().add(this));
            starting.end();
            upkeep.end();
        }
    }

    /** Returns the heap of the table's newest memtable, or empty if that is no delta. */
    public Optional<TieredHeap> home() {
        return Optional.ofNullable(home);
    }

    /** Frees all that the table has in heaps. Cassandra has flushed or discarded the table's rows. */
    void unload() {
        leaveHeap();
        deltas().forEach(DeltaMemtable::free);
    }

    /** Subscribes to the changes of the table's SSTables, which is possible only once the table is open. */
    synchronized void watchSSTables() {
        if (!isWatching) {
            cfs.getTracker().subscribe(watch);
            isWatching = true;
        }
    }

    /** Starts a copy if the table should have one, and abandons a copy that it should not have. */
    void review(TieredHeap heap) {
        if (startOrAbandon(heap)) {
            // A write that has found no copy must be in its delta before the first fill.
            Keyspace.writeOrder.awaitNewBarrier();
        }
    }

    /** Returns true if a copy was started. */
    private synchronized boolean startOrAbandon(TieredHeap heap) {
        if (!heap.equals(home) || !table.isOpen()) {
            return false;
        }
        Optional<String> obstacle = obstacle();
        obstacle.ifPresent(this::abandon);
        if (copy != null || obstacle.isPresent() || System.nanoTime() - startNotBeforeNanos < 0) {
            return false;
        }
        watchSSTables();
        Fingerprint fingerprint = Fingerprint.of(cfs);
        HotEntries entries = HotEntries.create(heap.store(), cfs.metadata::get, fingerprint.value());
        HotCopy started = new HotCopy(this, heap, entries, fingerprint);
        try {
            entries.record();
        } catch (RuntimeException e) {
            heap.retire(entries.generation);
            heap.release(started);
            throw e;
        }
        copy = started;
        return true;
    }

    /** Adopts a stored copy that reflects the table's present SSTables, unless the table should have no copy there. */
    synchronized boolean resume(HotEntries entries) {
        TieredHeap heap = home;
        if (heap == null
                || !heap.store().equals(entries.generation.store())
                || obstacle().isPresent()) {
            return false;
        }
        watchSSTables();
        HotCopy resumed = new HotCopy(this, heap, entries, Fingerprint.of(cfs));
        entries.setFingerprint(resumed.fingerprint.value());
        // The node may have stopped between a compaction and the refresh that follows it.
        Token minimum = cfs.getPartitioner().getMinimumToken();
        resumed.compactedRanges.add(new Range<>(minimum, minimum));
        copy = resumed;
        return true;
    }

    /** Returns why the table can have no hot copy now, or empty if it can have one. */
    public synchronized Optional<String> obstacle() {
        TieredHeap heap = home;
        if (heap == null || !heap.takesWrites()) {
            return Optional.of("its heap is not available");
        }
        if (suspensions > 0) {
            return Optional.of("it is being truncated");
        }
        if (cfs.keyspace.getReplicationStrategy().hasTransientReplicas()) {
            return Optional.of("its keyspace has transient replicas");
        }
        if (cfs.getCompactionStrategyManager().onlyPurgeRepairedTombstones()) {
            return Optional.of("it has only_purge_repaired_tombstones");
        }
        if (cfs.isRowCacheEnabled()) {
            return Optional.of("it has a row cache");
        }
        // A kill loses a memtable's last writes unless they are in this heap, and a copy would still show them.
        boolean isAllInHeap = Iterables.all(
                cfs.getTracker().getView().getAllMemtables(),
                memtable -> memtable instanceof DeltaMemtable
                        && ((DeltaMemtable) memtable).heap.equals(heap)
                        && !((DeltaMemtable) memtable).hasOverflowed());
        return isAllInHeap ? Optional.empty() : Optional.of("rows outside the heap have yet to be flushed");
    }

    /** Abandons the copy, and starts none until the result is closed. The caller closes the result once. */
    public synchronized Pause suspend() {
        suspensions++;
        abandon("the table is being truncated");
        return () -> {
            synchronized (this) {
                suspensions--;
            }
        };
    }

    /** Drops the copy, if there is one. From the return of this method, neither a read nor a restart uses the copy. */
    public synchronized void abandon(String reason) {
        HotCopy current = copy;
        if (current != null) {
            // Writers must go on changing the entries for as long as a restart would trust them.
            current.heap.retire(current.generation());
            copy = null;
            current.heap.release(current);
            counts.abandons.increment();
            startNotBeforeNanos = System.nanoTime() + RESTART_NANOS;
            LOG.info("Dropped the hot copy of {}, because {}", this, reason);
        }
    }

    /** As {@link #abandon(String)}, unless another copy has replaced the given one. */
    synchronized void abandon(HotCopy faulty, String reason) {
        if (faulty.equals(copy)) {
            abandon(reason);
        }
    }

    /**
     * Applies a change of the table's SSTables to the copy, if there is one, and stores the new fingerprint.
     *
     * @param change returns the reason to abandon the copy instead, if there is one
     */
    synchronized void followSSTables(Function<HotCopy, Optional<String>> change) {
        HotCopy current = copy;
        if (current != null) {
            try {
                change.apply(current).ifPresentOrElse(this::abandon, () -> storeFingerprint(current));
            } catch (HeapException | FormatException | UncheckedIOException e) {
                abandon("it could not follow a change of the SSTables. " + Damage.describe(e));
                current.heap.noteIfDamage(e);
            }
        }
    }

    /** Does nothing while a doubt is open, so that a restart finds the fingerprint out of date. */
    synchronized void storeFingerprint(HotCopy of) {
        if (of.doubts.isEmpty()) {
            of.entries.setFingerprint(of.fingerprint.value());
        }
    }

    /** Notes that a cleanup runs until the result is closed. */
    public Pause beginCleanup() {
        return watch.beginCleanup();
    }

    boolean isCleaningUp() {
        return watch.isCleaningUp();
    }

    /** Notes the keys that an operator is about to compact. */
    public void willCompact(Collection<DecoratedKey> keys) {
        watch.willCompact(keys);
    }

    /**
     * Compares the copy with the memtables and SSTables.
     *
     * @throws IllegalStateException if they differ. The copy has then been abandoned.
     */
    public void verify() {
        HotCopy current = copy;
        if (current != null) {
            current.generation().whileHeld(() -> new HotCheck(current).run());
        }
    }

    /** Returns the copy's coverage, or empty if there is no copy. */
    public Optional<Coverage> coverage() {
        return Optional.ofNullable(copy).map(current -> current.entries.coverage());
    }

    /** Returns the copy's generation, or empty if there is no copy. */
    public Optional<Generation> hotGeneration() {
        return Optional.ofNullable(copy).map(HotCopy::generation);
    }

    public long deltaBytes() {
        return deltas().stream()
                .mapToLong(delta -> delta.generation().sizeBytes())
                .sum();
    }

    /** Returns the age of the oldest write that is in a delta and in no SSTable, or zero if there is none. */
    public Duration deltaAge() {
        return Duration.ofNanos(
                deltas().stream().mapToLong(DeltaMemtable::ageNanos).max().orElse(0));
    }

    private List<DeltaMemtable> deltas() {
        return FluentIterable.from(cfs.getTracker().getView().getAllMemtables())
                .filter(DeltaMemtable.class)
                .toList();
    }

    /** Returns whether a delta is so old that its flush must be failing or far behind. */
    public boolean isDeltaOverdue() {
        return home().filter(heap ->
                        deltaAge().compareTo(heap.home.settings().destageAfter.plusMinutes(5)) > 0)
                .isPresent();
    }

    @Override
    public String toString() {
        return cfs.metadata().toString();
    }
}
