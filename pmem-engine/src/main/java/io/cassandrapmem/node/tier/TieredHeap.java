package io.cassandrapmem.node.tier;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.job.FailurePolicies;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.node.table.MemtableHeap;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Role;
import io.cassandrapmem.storage.store.Store;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.service.StorageService;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A heap whose configuration has {@code disk_copy: true}, with its tables and its two threads. Thread-safe. */
public final class TieredHeap {
    private static final Logger LOG = LoggerFactory.getLogger(TieredHeap.class);

    final MemtableHeap home;
    final Destager destager;
    final Admission admission;

    private final Jobs jobs;
    private final Job.Subject subject;
    private final Runnable requestReplacement;
    private final Keeper keeper;
    private final Set<TieredTable> tables = ConcurrentHashMap.newKeySet();

    /** The abandoned copies that the keeper may still be working on. */
    private final Queue<HotCopy> abandoned = new ConcurrentLinkedQueue<>();

    private final AtomicBoolean isReplacementRequested = new AtomicBoolean();
    private final AtomicBoolean isCheckingDeltas = new AtomicBoolean();

    /**
     * @param isFreeingSpace whether the heap's maintenance is about to free pages
     * @param requestReplacement durably asks the node's next start to replace the heap with an empty one
     */
    public TieredHeap(MemtableHeap home, Jobs jobs, BooleanSupplier isFreeingSpace, Runnable requestReplacement) {
        HeapSettings settings = home.settings();
        this.home = home;
        this.jobs = jobs;
        this.subject = Job.Subject.of(settings.name, "");
        this.requestReplacement = requestReplacement;
        this.destager = new Destager(settings, home.store().heap(), isFreeingSpace);
        this.admission = new Admission(settings.sizeBytes);
        this.keeper = new Keeper(this, settings.name);
    }

    /** Must be called before the commit log is replayed, because the replay fills deltas. */
    public void startDestaging() {
        destager.start();
    }

    public void startKeeping() {
        keeper.start();
    }

    public void stop() {
        keeper.stop();
        destager.stop();
    }

    public boolean takesWrites() {
        return store().heap().takesWrites();
    }

    Store store() {
        return home.store();
    }

    Set<TieredTable> tables() {
        return tables;
    }

    /**
     * Durably removes a delta or a hot copy from the catalogue. If that fails, the heap can no longer be trusted to
     * forget, and the next start replaces it.
     */
    void retire(Generation generation) {
        try {
            generation.retire();
        } catch (HeapException | FormatException e) {
            // After a drain the catalogue cannot change, and the next start judges the entry as it does after a kill.
            if (!StorageService.instance.isShutdown()) {
                requestReplacement(e);
            }
        }
    }

    /** Frees a retired generation's space in the background, after {@code first} has run there. */
    void discard(Generation generation, Runnable first) {
        if (generation.isRetired() && generation.isRecorded()) {
            jobs.submit(jobs.create(Job.Kind.UPKEEP, subject), () -> {
                first.run();
                generation.discard();
            });
        }
    }

    /** Has the keeper free a retired copy, between two of its rounds. */
    void release(HotCopy copy) {
        abandoned.add(copy);
    }

    void releaseAbandoned() {
        for (HotCopy copy : Iterables.consumingIterable(abandoned)) {
            Iterables.consumingIterable(copy.doubts).forEach(Doubt::close);
            discard(copy.generation(), () -> {
                Keyspace.writeOrder.awaitNewBarrier();
                copy.table.cfs.readOrdering.awaitNewBarrier();
            });
        }
    }

    void noteIfDamage(Throwable failure) {
        Damage.findIn(failure).ifPresent(this::requestReplacement);
    }

    /** Asks the node's next start to replace this heap, because of a failure that may have left part of it unusable. */
    public void requestReplacement(Throwable cause) {
        if (!isReplacementRequested.getAndSet(true)) {
            LOG.error(
                    "The heap in {} will be replaced at the node's next start. No row is lost. {}",
                    store().heap().location(),
                    Damage.describe(cause));
            jobs.runNowOrLater(subject, requestReplacement);
        }
    }

    /**
     * Reads all deltas in the background, after a read or a flush has met damage somewhere. A damaged delta can never be
     * flushed, and a part of it must not be, because its SSTable would release the whole delta's commit log. Only a
     * restart brings the rows back, so the failure goes to {@code commit_failure_policy}.
     */
    public void checkDeltas() {
        if (!isCheckingDeltas.getAndSet(true)) {
            jobs.submit(jobs.create(Job.Kind.UPKEEP, subject), () -> {
                try {
                    store().generations().stream()
                            .filter(generation -> generation.role() instanceof Role.Delta)
                            .forEach(delta -> delta.whileHeld(() -> readAll(delta)));
                    isCheckingDeltas.set(false);
                } catch (HeapDamagedException | FormatException e) {
                    requestReplacement(e);
                    FailurePolicies.deltaDamaged(home.settings().directory, e);
                }
            });
        }
    }

    private static void readAll(Generation generation) {
        generation.scan(KeyRange.ALL).forEachRemaining(partition -> {
            try (UnfilteredRowIterator rows = partition.unfilteredIterator()) {
                rows.forEachRemaining(checked -> {});
            }
        });
    }
}
