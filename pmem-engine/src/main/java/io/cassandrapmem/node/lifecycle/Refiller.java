package io.cassandrapmem.node.lifecycle;

import com.google.common.base.Preconditions;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.node.maintenance.Worker;
import java.io.IOException;
import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.net.Message;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.net.Verb;
import org.apache.cassandra.service.StorageService;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a node with a pending {@link Refill} from answering reads, and on request brings the node back: repairs each
 * table that lacks rows, and then joins the ring.
 *
 * <p>Staying out of the ring is not enough. A node can restart before its peers have noticed that it was gone, and they
 * then send it reads until gossip tells them otherwise. Such reads are dropped, as if the node were still down.
 *
 * <p>Thread-safe. The {@code PmemRefill} thread runs the job, and shares only volatile flags with other threads.
 */
final class Refiller {
    private static final Logger LOG = LoggerFactory.getLogger(Refiller.class);
    private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** The requests whose answer depends on the rows that this node has. */
    private static final Set<Verb> READS = EnumSet.of(
            Verb.READ_REQ,
            Verb.RANGE_REQ,
            Verb.COUNTER_MUTATION_REQ,
            Verb.PAXOS2_PREPARE_REQ,
            Verb.PAXOS2_COMMIT_AND_PREPARE_REQ);

    private final List<Refill> refills;
    private final Job job;
    private final Worker worker = new Worker("PmemRefill", IDLE_NANOS, () -> 1, this::round);
    /** A field, because the filter is removed by its identity. */
    private final Predicate<Message<?>> readFilter = this::isAllowed;

    private volatile boolean startedOutOfService;
    private volatile boolean isWanted;

    Refiller(Collection<OpenHeap> heaps, Jobs jobs) {
        this.refills = heaps.stream().map(heap -> heap.refill).collect(Collectors.toList());
        String heapName = heaps.stream()
                .filter(heap -> heap.refill.isPending())
                .map(heap -> heap.settings().name)
                .findFirst()
                .orElse("");
        this.job = jobs.create(Job.Kind.REFILL, Job.Subject.of(heapName, ""));
    }

    /** Must be called before the node listens to its peers. */
    void start() {
        startedOutOfService = refills.stream().anyMatch(Refill::keepsNodeOutOfService);
        if (startedOutOfService) {
            MessagingService.instance().inboundSink.add(readFilter);
            isWanted = refills.stream().filter(Refill::isPending).allMatch(Refill::isUnattended);
            worker.start();
        }
    }

    /** Does not wait: the drain holds the monitor of {@code StorageService}, for which the thread may be waiting. */
    void stop() {
        worker.requestStop();
    }

    boolean isOutOfService() {
        return startedOutOfService && !StorageService.instance.hasJoined();
    }

    private boolean isAllowed(Message<?> message) {
        return !isOutOfService() || !READS.contains(message.verb());
    }

    /**
     * Starts the refill, unless it runs already.
     *
     * @return false if the node needs none
     * @throws IllegalStateException if no repair can ever bring a table's rows back
     */
    boolean request() {
        if (!isOutOfService()) {
            return false;
        }
        lackingTables().stream()
                .flatMap(table -> FullRepairs.lackOfReplicas(table).stream())
                .findFirst()
                .ifPresent(problem -> {
                    throw new IllegalStateException(problem);
                });
        isWanted = true;
        job.markQueued();
        job.hurry();
        return true;
    }

    private boolean round() {
        if (!isOutOfService()) {
            job.end();
            MessagingService.instance().inboundSink.remove(readFilter);
        } else if (isWanted && StorageService.instance.isDaemonSetupCompleted()) {
            job.attemptIfDue(this::refill);
        }
        return false;
    }

    private void refill() {
        for (ColumnFamilyStore table : lackingTables()) {
            Optional<String> obstacle = FullRepairs.lackOfReplicas(table).or(() -> FullRepairs.absentReplica(table));
            if (obstacle.isPresent()) {
                throw new JobBlockedException(obstacle.get());
            }
        }
        for (ColumnFamilyStore table : lackingTables()) {
            if (FullRepairs.areDue(table)) {
                LOG.info("Refilling {} from its replicas", table.metadata());
                FullRepairs.run(table, worker::pace);
                refills.forEach(Refill::review);
            }
        }
        join(DatabaseDescriptor.startNativeTransport());
        LOG.info("The node is refilled, and back in the ring");
    }

    private List<ColumnFamilyStore> lackingTables() {
        return refills.stream()
                .flatMap(refill -> refill.lackingTables().stream())
                .collect(Collectors.toList());
    }

    /** @throws IllegalStateException if a table still needs a repair, or if joining fails */
    void join(boolean servesClients) {
        List<String> due = refills.stream()
                .flatMap(refill -> refill.tablesToRepair().stream())
                .collect(Collectors.toList());
        if (!due.isEmpty()) {
            throw new IllegalStateException("The node stays out of service, because " + String.join(", ", due)
                    + " would lack rows. Run `nodetool repair --full KEYSPACE` on this node for each of those keyspaces."
                    + " To serve without the rows, run `pmemtool join --incomplete`.");
        }
        joinIncomplete(servesClients);
    }

    void joinIncomplete(boolean servesClients) {
        try {
            synchronized (StorageService.instance) {
                Preconditions.checkState(!StorageService.instance.isShutdown(), "the node is drained.");
                StorageService.instance.joinRing();
                if (servesClients) {
                    StorageService.instance.startNativeTransport();
                }
            }
        } catch (IOException | RuntimeException e) {
            LOG.error("Cannot join the ring", e);
            throw new IllegalStateException("Cannot join the ring: " + e.getMessage());
        }
        // Otherwise a stop before the next periodic review would make the next start wait for a join again.
        refills.forEach(Refill::review);
    }
}
