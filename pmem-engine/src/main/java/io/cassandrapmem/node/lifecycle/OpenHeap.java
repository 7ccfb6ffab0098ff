package io.cassandrapmem.node.lifecycle;

import static java.util.Objects.requireNonNull;
import static org.apache.cassandra.concurrent.ExecutorFactory.Global.executorFactory;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.host.MemoryBudget;
import io.cassandrapmem.node.disk.DiskBudget;
import io.cassandrapmem.node.job.FailurePolicies;
import io.cassandrapmem.node.maintenance.FillMonitor;
import io.cassandrapmem.node.maintenance.Maintenance;
import io.cassandrapmem.node.metrics.HeapFigures;
import io.cassandrapmem.node.metrics.HeapTimers;
import io.cassandrapmem.node.operations.TableRestore;
import io.cassandrapmem.node.shortpath.replica.Turn;
import io.cassandrapmem.node.table.MemtableHeap;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.tier.TieredHeap;
import io.cassandrapmem.storage.store.CommitQueue;
import io.cassandrapmem.storage.store.Store;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.DoubleSupplier;
import org.apache.cassandra.utils.Throwables;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The heap of one memtable configuration, from the node's start until its drain.
 *
 * <p>Thread-safe: the only mutable field is volatile. This object's monitor only serializes {@link #shutDown}, which
 * both the drain and the JVM's shutdown hook may call, and is taken before the monitor of {@link SavedHeap}.
 */
final class OpenHeap implements MemtableHeap, HeapFigures.Source {
    private static final Logger LOG = LoggerFactory.getLogger(OpenHeap.class);

    final Refill refill;
    final SavedHeap saved;
    final HeapFigures figures;

    /** Null unless the configuration has {@code disk_copy: true}. */
    private final @Nullable TieredHeap tier;

    private final HeapSettings settings;
    private final Store store;
    private final HeapTimers timers;
    private final Maintenance maintenance;
    private final CommitQueue commitQueue;

    /** The configured size, or the size that a resize has set since. */
    private volatile long sizeBytes;

    private OpenHeap(
            HeapSettings settings,
            Store store,
            PmemTables tables,
            HeapRecords records,
            SavedHeap saved,
            Refill refill,
            HeapTimers timers,
            long openMillis) {
        this.settings = settings;
        this.sizeBytes = settings.sizeBytes;
        this.store = store;
        this.saved = saved;
        this.refill = refill;
        this.timers = timers;
        this.maintenance = new Maintenance(settings, store, tables);
        // The pool is never shut down, because each queued write must get its outcome. Idle threads end by themselves.
        Executor committers = executorFactory().pooled("PmemCommit-" + settings.name, CommitQueue.COMMITTERS);
        this.commitQueue = new CommitQueue(group -> committers.execute(() -> Turn.runInOwnTurn(group)));
        this.figures = new HeapFigures(settings, store.heap(), openMillis, timers, tables.jobs, this);
        this.tier = settings.diskCopy
                ? new TieredHeap(this, tables.jobs, maintenance::isFreeingSpace, records::requestReplacement)
                : null;
    }

    /**
     * Opens or creates the heap, after restoring its saved copy if the heap is gone.
     *
     * @param limitBytes the size up to which the heap may grow, which can be less than its configured size
     * @return empty if the configuration has {@code disk_copy: true}, and its tables must do without a heap
     * @throws ConfigurationException if the heap cannot be used, which refuses the node's start
     */
    static Optional<OpenHeap> open(HeapSettings settings, long limitBytes, PmemTables tables, EarlyExit exit) {
        HeapRecords records = new HeapRecords(settings.name, tables.dataDirectories);
        HeapTimers timers = new HeapTimers(settings);
        try {
            return new HeapReplacement(settings, records, tables.dataDirectories)
                    .open(() -> open(settings, limitBytes, tables, records, timers, exit));
        } catch (HeapException e) {
            throw settings.refusal(String.valueOf(e.getMessage()));
        }
    }

    private static OpenHeap open(
            HeapSettings settings,
            long limitBytes,
            PmemTables tables,
            HeapRecords records,
            HeapTimers timers,
            EarlyExit exit) {
        long startNanos = System.nanoTime();
        HeapPath path = new HeapPath(settings.directory);
        // Rows from a time without disk_copy keep the default durability of that time until they have been spilled.
        Durability durability =
                records.holdsRows() && !settings.namesDurability() && settings.diskCopy && !path.isInMemory()
                        ? Durability.POWER
                        : settings.durability;
        SavedHeap saved = new SavedHeap(settings, records.savedHeap(), tables.jobs);
        Refill refill = new Refill(settings, records, tables);
        AtomicReference<DoubleSupplier> expansion = new AtomicReference<>(() -> 1);
        Heap heap = null;
        try {
            // If a table was restored, only the schema can show whether any table still lacks rows. The check is then
            // left to Refill.findTablesLackingRows, which runs once the schema is loaded.
            if (records.awaitsRefill()
                    && !StartupRestores.replacedIn(settings.name, tables).contains(true)) {
                refill.requireOutOfService();
            }
            exit.allowDuring(saved::restoreIfHeapIsGone);
            forgetIfLostAndRestored(settings, records, tables);
            heap = Heap.open(
                    LlplMedium.open(path),
                    settings.heapOptions()
                            .durability(durability)
                            .growUpTo(limitBytes)
                            .keepCachedUpTo(MemoryBudget.ofThisJvm().spareBytes() / 2)
                            .leaveFree(() -> DiskBudget.headroomBytes(
                                    path,
                                    tables.dataDirectories,
                                    requireNonNull(expansion.get()).getAsDouble()))
                            .witness(records)
                            .onSync(timers::synced)
                            .onStop(cause -> heapStopped(settings, records, cause)));
            Store store = Store.open(heap, records);
            expansion.set(store::expansion);
            records.setDiskCopy(settings.diskCopy);
            long openMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos);
            LOG.info(
                    "Opened the heap in {} in {} ms: medium {}, durability {}, {} shards, size {}",
                    heap.location(),
                    openMillis,
                    heap.kind(),
                    durability,
                    heap.shardCount(),
                    Sizes.format(settings.sizeBytes));
            if (heap.usableBytes() < limitBytes / 2) {
                LOG.warn(
                        "The heap in {} will be full at {}, well short of its size: its file system has no more room.",
                        heap.location(),
                        Sizes.format(heap.usableBytes()));
            }
            saved.heapOpened(heap.kind());
            return new OpenHeap(settings, store, tables, records, saved, refill, timers, openMillis);
        } catch (RuntimeException e) {
            if (heap != null) {
                abandon(heap, e, saved, exit);
            }
            throw e;
        }
    }

    /**
     * Closes a heap that has opened but cannot be used. The opening has made the saved copy stale, so the heap is saved
     * again. A damaged heap is not, because the older copy may be the better source for {@code pmemtool export}.
     */
    private static void abandon(Heap heap, RuntimeException cause, SavedHeap saved, EarlyExit exit) {
        try (heap) {
            heap.shutDown();
            if (!(cause instanceof HeapDamagedException)) {
                exit.forbidDuring(() -> saved.save(heap));
            }
        }
    }

    /** Tables with a disk copy go on in Cassandra's own memory. Any other table can no longer take writes. */
    private static void heapStopped(HeapSettings settings, HeapRecords records, Throwable cause) {
        if (settings.diskCopy && !records.holdsRows()) {
            LOG.error("The heap in {} takes no more writes, and the next start replaces it", settings.directory, cause);
            records.requestReplacement();
        } else {
            FailurePolicies.heapStopped(settings.directory, cause);
        }
    }

    /**
     * Sets aside the records of a missing heap if a restore has replaced every table that the heap held. The node then
     * starts with a new heap, instead of refusing to start.
     */
    private static void forgetIfLostAndRestored(HeapSettings settings, HeapRecords records, PmemTables tables) {
        HeapPath path = new HeapPath(settings.directory);
        if (!path.isDevice()
                && path.presentSegments().isEmpty()
                && records.read().isPresent()) {
            List<Boolean> replaced = StartupRestores.replacedIn(settings.name, tables);
            if (!replaced.isEmpty() && !replaced.contains(false)) {
                LOG.warn(
                        "The heap in {} is missing, and all its tables were restored. A new heap takes its place.",
                        path);
                records.setAside(TableRestore.newTag());
            }
        }
    }

    @Override
    public HeapSettings settings() {
        return settings;
    }

    @Override
    public Store store() {
        return store;
    }

    @Override
    public FillMonitor throttle() {
        return maintenance.fillMonitor();
    }

    @Override
    public CommitQueue commitQueue() {
        return commitQueue;
    }

    @Override
    public void recordWriteNanos(long nanos) {
        timers.recordWriteNanos(nanos);
    }

    @Override
    public boolean isSaved() {
        return saved.exists();
    }

    @Override
    public boolean hasFailedToSave() {
        return saved.hasFailed();
    }

    @Override
    public boolean lacksRoomToSave() {
        return saved.lacksRoom(store.heap());
    }

    @Override
    public long sizeBytes() {
        return sizeBytes;
    }

    void resize(long bytes) {
        store.heap().resize(bytes);
        sizeBytes = bytes;
        LOG.info("The heap in {} has the size {} until the next start", settings.directory, Sizes.format(bytes));
    }

    @Override
    public boolean awaitsRefill() {
        return refill.isPending();
    }

    @Override
    public List<String> tablesToRepair() {
        return refill.tablesToRepair();
    }

    void startMaintenance() {
        refill.begin();
        maintenance.start();
        tier().ifPresent(TieredHeap::startDestaging);
    }

    Optional<TieredHeap> tier() {
        return Optional.ofNullable(tier);
    }

    /**
     * Stops maintenance and writes, and saves the heap if it is configured to be saved, even if it cannot be shut down
     * cleanly. The heap stays mapped, because a drained node still answers nodetool.
     */
    private synchronized void shutDown() {
        try {
            tier().ifPresent(TieredHeap::stop);
            maintenance.stop();
            store.heap().shutDown();
        } finally {
            saved.save(store.heap());
        }
    }

    /** Shuts every heap down, even if that fails for one of them. */
    static void shutDownAll(Collection<OpenHeap> heaps) {
        Throwables.maybeFail(Throwables.perform(null, heaps.stream().map(heap -> heap::shutDown)));
    }
}
