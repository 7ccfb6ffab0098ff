package io.cassandrapmem.node;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.maintenance.Maintenance;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.Standing;
import io.cassandrapmem.metrics.HeapFigures;
import io.cassandrapmem.metrics.HeapTimers;
import io.cassandrapmem.store.Generation;
import io.cassandrapmem.store.Store;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The heap of one memtable configuration, from the node's start to its drain. */
final class OpenHeap {
    private static final Logger LOG = LoggerFactory.getLogger(OpenHeap.class);

    final HeapSettings settings;
    final Store store;
    final HeapFigures figures;
    private final HeapTimers timers;
    private final Maintenance maintenance;
    private final SavedHeap saved;
    private final Refill refill;

    private OpenHeap(
            HeapSettings settings, Store store, SavedHeap saved, Refill refill, HeapTimers timers, long openMillis) {
        this.settings = settings;
        this.store = store;
        this.saved = saved;
        this.refill = refill;
        this.timers = timers;
        this.figures = new HeapFigures(settings, store.heap(), openMillis, timers);
        this.maintenance = new Maintenance(settings, store);
    }

    /**
     * @param limitBytes how far it may grow, which can be less than its size
     * @throws ConfigurationException if the heap is refused
     */
    static OpenHeap open(HeapSettings settings, long limitBytes, List<Path> dataDirectories) {
        HeapTimers timers = new HeapTimers(settings);
        long startNanos = System.nanoTime();
        HeapRecords records = new HeapRecords(settings.name, dataDirectories);
        SavedHeap saved = new SavedHeap(settings, records.savedHeap());
        Refill refill = new Refill(settings.name, records);
        Heap heap = null;
        try {
            refill.requireOutOfService();
            saved.restoreIfHeapIsGone();
            heap = Heap.open(
                    LlplMedium.open(new HeapPath(settings.directory)),
                    settings.heapOptions().growUpTo(limitBytes).witness(records).onSync(timers::synced));
            Store store = Store.open(heap, records);
            long openMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos);
            LOG.info(
                    "Opened the heap in {} in {} ms: medium {}, durability {}, {} shards, size {}",
                    heap.location(),
                    openMillis,
                    heap.kind(),
                    settings.durability,
                    heap.shardCount(),
                    Sizes.format(settings.sizeBytes));
            if (heap.usableBytes() < limitBytes / 2) {
                LOG.warn(
                        "The heap in {} will be full at {}, well short of its size: its file system has no more room.",
                        heap.location(),
                        Sizes.format(heap.usableBytes()));
            }
            saved.heapOpened(heap.kind());
            return new OpenHeap(settings, store, saved, refill, timers, openMillis);
        } catch (HeapException e) {
            if (heap != null) {
                heap.close();
            }
            throw settings.refusal(String.valueOf(e.getMessage()));
        }
    }

    HeapMemtable memtable(
            ColumnFamilyStore table,
            Generation generation,
            Standing standing,
            AtomicReference<CommitLogPosition> lowerBound) {
        return new HeapMemtable(
                table, generation, settings, standing, maintenance.room(), timers::committed, lowerBound);
    }

    void startMaintenance() {
        refill.begin();
        maintenance.start();
    }

    /** The heap stays mapped: a drained node still answers nodetool. */
    synchronized void shutDown() {
        maintenance.stop();
        store.heap().shutDown();
        saved.save(store.heap().kind());
    }

    /** For a start that is refused after this heap has opened, and so has used up its saved copy. */
    void close() {
        shutDown();
        store.heap().close();
    }
}
