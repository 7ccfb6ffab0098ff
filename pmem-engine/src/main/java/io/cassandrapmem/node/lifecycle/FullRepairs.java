package io.cassandrapmem.node.lifecycle;

import com.google.common.util.concurrent.Uninterruptibles;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.gms.EndpointState;
import org.apache.cassandra.gms.Gossiper;
import org.apache.cassandra.locator.InetAddressAndPort;
import org.apache.cassandra.repair.RepairParallelism;
import org.apache.cassandra.repair.messages.RepairOption;
import org.apache.cassandra.repair.state.Completable;
import org.apache.cassandra.repair.state.CoordinatorState;
import org.apache.cassandra.service.ActiveRepairService;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.progress.ProgressEventType;
import org.apache.cassandra.utils.progress.ProgressListener;

/**
 * Runs full repairs, and determines which ranges of a table have been repaired by the repairs that this node has
 * coordinated since it started. Only a full repair that succeeded with all the replicas of a range counts, because an
 * incremental repair omits the rows that the other replicas have marked as repaired.
 */
final class FullRepairs {
    private static final int POLL_MILLIS = 100;

    private FullRepairs() {}

    /** Returns whether this node has a range of the table that has other replicas and has not been fully repaired. */
    static boolean areDue(ColumnFamilyStore table) {
        Set<Range<Token>> repaired = repairedRanges(table);
        return localRanges(table)
                .filter(range -> !otherReplicas(table, range).isEmpty())
                .anyMatch(range -> !range.subtractAll(repaired).isEmpty());
    }

    /**
     * Returns whether at least one range of the table has been repaired and no repair is {@linkplain #areDue due}.
     * Always false for a table without other replicas.
     */
    static boolean haveCovered(ColumnFamilyStore table) {
        return !repairedRanges(table).isEmpty() && !areDue(table);
    }

    /** Returns a message if this node is the only replica of any range of the table. */
    static Optional<String> lackOfReplicas(ColumnFamilyStore table) {
        return localRanges(table)
                .filter(range -> otherReplicas(table, range).isEmpty())
                .findAny()
                .map(range -> table.metadata() + " has no other replica, so no repair can bring its rows back. Restore"
                        + " it or import an export, and then run `pmemtool join`.");
    }

    /** Returns a message if another replica of the table is down, or is itself out of service. */
    static Optional<String> absentReplica(ColumnFamilyStore table) {
        return localRanges(table)
                .flatMap(range -> otherReplicas(table, range).stream())
                .filter(replica -> {
                    EndpointState state = Gossiper.instance.getEndpointStateForEndpoint(replica);
                    return state == null || !state.isAlive() || !state.isNormalState();
                })
                .findAny()
                .map(replica -> "it waits for " + replica.getHostAddress(false) + ", a replica of " + table.metadata()
                        + " that is not in service.");
    }

    /**
     * Repairs all of this node's ranges of a table with all their replicas, and waits for the end.
     *
     * @param goesOn polled during the wait; returns false to stop waiting
     * @throws IllegalStateException if the repair fails
     */
    static void run(ColumnFamilyStore table, BooleanSupplier goesOn) {
        CountDownLatch ended = new CountDownLatch(1);
        AtomicReference<String> problem = new AtomicReference<>("See the log.");
        ProgressListener listener = (tag, event) -> {
            if (event.getType() == ProgressEventType.ERROR) {
                problem.set(event.getMessage());
            } else if (event.getType() == ProgressEventType.COMPLETE) {
                ended.countDown();
            }
        };
        Map<String, String> options = Map.of(
                RepairOption.COLUMNFAMILIES_KEY,
                table.name,
                RepairOption.INCREMENTAL_KEY,
                "false",
                RepairOption.PARALLELISM_KEY,
                RepairParallelism.PARALLEL.getName());
        boolean hasBegun = StorageService.instance.repair(table.getKeyspaceName(), options, List.of(listener)).left > 0;
        while (hasBegun && !Uninterruptibles.awaitUninterruptibly(ended, POLL_MILLIS, TimeUnit.MILLISECONDS)) {
            if (!goesOn.getAsBoolean()) {
                throw new CancellationException();
            }
        }
        if (areDue(table)) {
            throw new IllegalStateException("The repair of " + table.metadata() + " failed. " + problem.get());
        }
    }

    private static Stream<Range<Token>> localRanges(ColumnFamilyStore table) {
        return StorageService.instance.getLocalReplicas(table.getKeyspaceName()).ranges().stream();
    }

    private static Set<Range<Token>> repairedRanges(ColumnFamilyStore table) {
        return ActiveRepairService.instance().coordinators().stream()
                .filter(FullRepairs::isSuccessfulFullRepair)
                .filter(repair -> repair.getColumnFamilies().contains(table))
                .flatMap(repair -> repair.getCommonRanges().stream())
                .flatMap(common -> common.ranges.stream()
                        .filter(range -> common.endpoints.containsAll(otherReplicas(table, range))))
                .collect(Collectors.toSet());
    }

    /** The other replicas of a range, in all data centres. */
    private static Set<InetAddressAndPort> otherReplicas(ColumnFamilyStore table, Range<Token> range) {
        return table.keyspace
                .getReplicationStrategy()
                .getNaturalReplicasForToken(range.right)
                .withoutSelf()
                .endpoints();
    }

    private static boolean isSuccessfulFullRepair(CoordinatorState repair) {
        Completable.Result result = repair.getResult();
        RepairOption options = repair.options;
        return result != null
                && result.kind == Completable.Result.Kind.SUCCESS
                && repair.getNeighborsAndRanges() != null
                && repair.getCommonRanges().stream()
                        .allMatch(common -> repair.getParticipants().containsAll(common.endpoints))
                && !options.isIncremental()
                && !options.isPreview()
                && !options.paxosOnly()
                && options.getHosts().isEmpty();
    }
}
