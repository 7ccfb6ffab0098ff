package io.cassandrapmem.node.lifecycle;

import com.google.common.base.Throwables;
import com.google.common.collect.Maps;
import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.maintenance.Absorber;
import io.cassandrapmem.node.maintenance.GuardrailChecks;
import io.cassandrapmem.node.maintenance.Worker;
import io.cassandrapmem.node.metrics.Metrics;
import io.cassandrapmem.node.operations.IncrementalRepairs;
import io.cassandrapmem.node.operations.LoadReporter;
import io.cassandrapmem.node.operations.TableIndexes;
import io.cassandrapmem.node.operations.TableOperations;
import io.cassandrapmem.node.shortpath.ShortPath;
import io.cassandrapmem.node.shortpath.replica.PeerMessages;
import io.cassandrapmem.node.shortpath.replica.Turn;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.table.WriteRefusedException;
import io.cassandrapmem.node.tier.TieredHeap;
import io.cassandrapmem.node.tier.Tiering;
import io.cassandrapmem.overlay.ClientReply;
import io.cassandrapmem.overlay.Engine;
import io.cassandrapmem.overlay.ResidentIndexes;
import io.cassandrapmem.overlay.ResidentTable;
import io.netty.channel.EventLoop;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.net.Message;
import org.apache.cassandra.net.RequestCallback;
import org.apache.cassandra.repair.consistent.LocalSessions;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.transport.Message.Request;
import org.apache.cassandra.utils.MBeanWrapper;
import org.jspecify.annotations.Nullable;

/**
 * The engine in a node, from the moment that its heaps are open until the node is drained.
 *
 * <p>Cassandra's startup thread calls {@link #schemaLoaded}, {@link #tablesOpened} and {@link #commitLogReplayed}, once
 * each and in that order. Any thread may call the other hooks. The {@code PmemReview} thread runs {@link #review}. This
 * class has no lock of its own, and all its fields are final.
 */
final class PmemEngine implements Engine {
    private static final long REVIEW_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Collection<OpenHeap> heaps;
    private final PmemTables tables;
    private final Tiering tiering;
    private final MemtableSelector selector;
    private final Metrics metrics;
    private final Absorber absorber;
    private final Refiller refiller;
    private final GuardrailChecks guardrailChecks;
    private final LoadReporter load;
    private final Map<OpenHeap, Job> refills;
    private final Worker reviews = new Worker("PmemReview", REVIEW_NANOS, () -> 1, this::review);
    private final ShortPath shortPath = new ShortPath();
    private final CountDownLatch tablesOpen = new CountDownLatch(1);

    PmemEngine(Map<String, OpenHeap> heaps, PmemTables tables) {
        this.heaps = List.copyOf(heaps.values());
        this.tables = tables;
        this.tiering = new Tiering(tables);
        this.metrics = new Metrics(
                heaps.values().stream().map(heap -> heap.figures).collect(Collectors.toList()), tables, tiering);
        this.selector = new MemtableSelector(heaps, tables, tiering);
        this.absorber = new Absorber(tables);
        this.refiller = new Refiller(heaps.values(), tables.jobs);
        this.guardrailChecks = new GuardrailChecks(tables);
        this.load = new LoadReporter(tables);
        this.refills = Maps.toMap(
                heaps.values(), heap -> tables.jobs.create(Job.Kind.UPKEEP, Job.Subject.of(heap.settings().name, "")));
    }

    @Override
    public Memtable createMemtable(
            ColumnFamilyStore table, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound) {
        return selector.createMemtable(table, factory, lowerBound);
    }

    @Override
    public void schemaLoaded() {
        try {
            new StartupRestores(tables, selector, heaps).apply();
        } catch (HeapException | UncheckedIOException e) {
            throw new ConfigurationException(String.valueOf(e.getMessage()), false);
        }
    }

    @Override
    public void tablesOpened() {
        assert tablesOpen.getCount() == 1 : "tablesOpened was called twice";
        for (OpenHeap heap : heaps) {
            tiering.recover(heap.store(), damage -> heap.tier().ifPresent(tier -> tier.requestReplacement(damage)));
        }
        selector.resume();
        heaps.forEach(OpenHeap::startMaintenance);
        tables.spiller.start();
        metrics.register();
        tablesOpen.countDown();
    }

    @Override
    public void commitLogReplayed() {
        assert tablesOpen.getCount() == 0 : "tablesOpened must be called first";
        tables.commitLogReplayed();
        if (!heaps.isEmpty()) {
            LocalSessions.registerListener(new IncrementalRepairs(tables));
            absorber.start();
            refiller.start();
            guardrailChecks.start();
            heaps.forEach(heap -> heap.tier().ifPresent(TieredHeap::startKeeping));
            load.update();
            reviews.start();
        }
        MBeanWrapper.instance.registerMBean(
                new Control(tables, tiering, absorber, refiller, new Sizing(heaps, tables), metrics),
                ControlMBean.NAME);
    }

    /**
     * Checks, once a second, the conditions that are cheaper to poll than to be notified of.
     *
     * @return always false, which tells the {@link Worker} to idle until the next round
     */
    private boolean review() {
        if (!StorageService.instance.isShutdown()) {
            tables.all().forEach(PmemTable::keepRecords);
            refills.forEach((heap, job) -> job.attemptIfDue(heap.refill::review));
            selector.review();
        }
        load.update();
        metrics.followTables();
        return false;
    }

    @Override
    public boolean isOutOfService() {
        return refiller.isOutOfService();
    }

    @Override
    public void drained() {
        heaps.forEach(heap -> heap.saved.requireSaved(heap.store().heap()));
    }

    @Override
    public SSTableId sstableId(TableId id, SSTableId proposed) {
        return tables.find(id).map(table -> table.nextSSTableId(proposed)).orElse(proposed);
    }

    @Override
    public boolean isDiscarded(TableId id, Descriptor sstable) {
        return tables.find(id)
                .filter(table -> table.removal.isDiscarded(sstable))
                .isPresent();
    }

    @Override
    public boolean isRefusedWrite(Throwable failure) {
        return Throwables.getRootCause(failure) instanceof WriteRefusedException;
    }

    @Override
    public void inspect(Throwable failure) {
        if (Damage.is(failure)) {
            tables.jobs.reportDamage(failure);
            heaps.forEach(heap -> heap.tier().ifPresent(TieredHeap::checkDeltas));
        }
    }

    @Override
    public ResidentTable table(ColumnFamilyStore cfs) {
        return tables.find(cfs)
                .<ResidentTable>map(table ->
                        new TableOperations(table, tiering, heaps, dropData -> selector.unload(table, dropData)))
                .orElse(ResidentTable.NONE);
    }

    @Override
    public ResidentIndexes indexes(ColumnFamilyStore cfs) {
        return tables.find(cfs)
                .<ResidentIndexes>map(
                        table -> new TableIndexes(table, () -> Uninterruptibles.awaitUninterruptibly(tablesOpen)))
                .orElse(ResidentIndexes.NONE);
    }

    @Override
    public boolean takeRequest(Request request, ClientState client, ClientReply reply) {
        return !heaps.isEmpty() && shortPath.take(request, client, reply);
    }

    @Override
    public void wakeSoon(Object target, Runnable wakeUp) {
        Turn.wakeSoon(target, wakeUp);
    }

    @Override
    public boolean hasRequestsInFlight() {
        return shortPath.hasRequestsInFlight();
    }

    @Override
    public boolean takeMessage(
            Message<?> message, int sizeBytes, @Nullable RequestCallback<?> callback, EventLoop loop) {
        return !heaps.isEmpty() && !isOutOfService() && PeerMessages.take(message, sizeBytes, callback, loop);
    }

    @Override
    public boolean owns(Path file) {
        return HeapRecords.isMarker(file);
    }

    /**
     * Waits for the attempts of the spills that have begun. Runs before the drain, because a spill needs parts of
     * Cassandra that the drain stops.
     */
    void beginDrain() {
        tables.spiller.awaitAttempts();
    }

    void shutDown() {
        reviews.stop();
        tables.spiller.stop();
        absorber.stop();
        refiller.stop();
        guardrailChecks.stop();
        tables.jobs.stop();
        tables.all().forEach(PmemTable::closeRecords);
        OpenHeap.shutDownAll(heaps);
    }
}
