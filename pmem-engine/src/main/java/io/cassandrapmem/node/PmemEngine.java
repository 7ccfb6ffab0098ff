package io.cassandrapmem.node;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.maintenance.Absorber;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.Standing;
import io.cassandrapmem.metrics.Metrics;
import io.cassandrapmem.operations.HeapTable;
import io.cassandrapmem.operations.IncrementalRepairs;
import io.cassandrapmem.operations.Load;
import io.cassandrapmem.operations.TableIndexes;
import io.cassandrapmem.overlay.Engine;
import io.cassandrapmem.overlay.ResidentIndexes;
import io.cassandrapmem.overlay.ResidentTable;
import io.cassandrapmem.shortpath.ShortPath;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.apache.cassandra.concurrent.ScheduledExecutors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.repair.consistent.LocalSessions;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.messages.ExecuteMessage;
import org.apache.cassandra.utils.MBeanWrapper;
import org.apache.cassandra.utils.Throwables;
import org.jspecify.annotations.Nullable;

/** The engine in a node, from the moment that its heaps are open to its drain. */
final class PmemEngine implements Engine {
    private final Collection<OpenHeap> heaps;
    private final List<Path> dataDirectories;
    private final Map<TableId, Standing> standings = new ConcurrentHashMap<>();
    private final Placement placement;
    private final Metrics metrics;
    private final Absorber absorber = new Absorber();
    private final Load load = new Load();
    private final ShortPath shortPath = new ShortPath();
    private final CountDownLatch tablesOpen = new CountDownLatch(1);
    private volatile boolean replayed;
    private volatile @Nullable ScheduledFuture<?> reviews;

    PmemEngine(Map<String, OpenHeap> heaps, List<Path> dataDirectories) {
        this.heaps = heaps.values();
        this.dataDirectories = dataDirectories;
        this.metrics =
                new Metrics(heaps.values().stream().map(heap -> heap.figures).collect(Collectors.toList()));
        this.placement = new Placement(heaps, this::standing);
    }

    @Override
    public Memtable createMemtable(
            ColumnFamilyStore table, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound) {
        return placement.createMemtable(table, factory, lowerBound);
    }

    @Override
    public void tablesOpened() {
        Orphans.exportInBackground(placement.resume(), dataDirectories);
        heaps.forEach(OpenHeap::startMaintenance);
        metrics.register();
        tablesOpen.countDown();
    }

    @Override
    public void commitLogReplayed() {
        replayed = true;
        if (!heaps.isEmpty()) {
            LocalSessions.registerListener(new IncrementalRepairs());
            absorber.start();
            load.update();
            reviews = ScheduledExecutors.optionalTasks.scheduleWithFixedDelay(this::review, 1, 1, TimeUnit.SECONDS);
        }
        MBeanWrapper.instance.registerMBean(new Control(absorber, metrics), ControlMBean.NAME);
    }

    private void review() {
        if (!StorageService.instance.isShutdown()) {
            placement.review();
            HeapMemtable.current().forEach(memtable -> memtable.indexes().dropAbsorbedEntries());
            HeapMemtable.current().stream()
                    .filter(HeapMemtable::keepsCommitLog)
                    .forEach(HeapMemtable::releaseCommitLog);
        }
        load.update();
        metrics.followTables();
    }

    @Override
    public ResidentTable table(ColumnFamilyStore table) {
        return new HeapTable(table, standing(table.metadata.id));
    }

    @Override
    public ResidentIndexes indexes(ColumnFamilyStore table) {
        return new TableIndexes(table, () -> Uninterruptibles.awaitUninterruptibly(tablesOpen));
    }

    @Override
    public Message.@Nullable Response answerAtOnce(ExecuteMessage request, ClientState client) {
        return heaps.isEmpty() ? null : shortPath.answer(request, client);
    }

    @Override
    public boolean owns(Path file) {
        return HeapRecords.isMarker(file);
    }

    void shutDown() {
        Optional.ofNullable(reviews).ifPresent(task -> task.cancel(false));
        absorber.stop();
        Throwables.maybeFail(Throwables.perform(null, heaps.stream().map(heap -> heap::shutDown)));
    }

    private Standing standing(TableId table) {
        return standings.computeIfAbsent(
                table, id -> new Standing(HeapRecords.locate(id + Standing.SUFFIX, dataDirectories), () -> replayed));
    }
}
