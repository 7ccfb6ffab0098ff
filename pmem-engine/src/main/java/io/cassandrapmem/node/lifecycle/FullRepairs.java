package io.cassandrapmem.node.lifecycle;

import java.util.Set;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.locator.InetAddressAndPort;
import org.apache.cassandra.repair.messages.RepairOption;
import org.apache.cassandra.repair.state.Completable;
import org.apache.cassandra.repair.state.CoordinatorState;
import org.apache.cassandra.service.ActiveRepairService;
import org.apache.cassandra.service.StorageService;

/**
 * Determines which ranges of a table have been repaired by the repairs that this node has coordinated since it started.
 * Only a full repair that succeeded with all the replicas of a range counts, because an incremental repair omits the
 * rows that the other replicas have marked as repaired.
 */
final class FullRepairs {
    private FullRepairs() {}

    /** Returns whether this node has a range of the table that has other replicas and has not been fully repaired. */
    static boolean areDue(ColumnFamilyStore table) {
        Set<Range<Token>> repaired = repairedRanges(table);
        return StorageService.instance.getLocalReplicas(table.getKeyspaceName()).ranges().stream()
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
