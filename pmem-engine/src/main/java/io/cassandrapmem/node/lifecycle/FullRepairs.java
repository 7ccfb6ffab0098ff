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
 * What the repairs that this node has coordinated since its start have brought it. Only a full repair that succeeded with all
 * the replicas of a range counts: an incremental one leaves out the rows that the others have marked as repaired.
 */
final class FullRepairs {
    private FullRepairs() {}

    /** Whether this node shares a range of a table with another, and has not repaired it. */
    static boolean areDue(ColumnFamilyStore table) {
        Set<Range<Token>> repaired = repairedRanges(table);
        return StorageService.instance.getLocalReplicas(table.getKeyspaceName()).ranges().stream()
                .filter(range -> !others(table, range).isEmpty())
                .anyMatch(range -> !range.subtractAll(repaired).isEmpty());
    }

    /** Whether there have been repairs, and they have left none due. A table without other replicas is never covered. */
    static boolean haveCovered(ColumnFamilyStore table) {
        return !repairedRanges(table).isEmpty() && !areDue(table);
    }

    private static Set<Range<Token>> repairedRanges(ColumnFamilyStore table) {
        return ActiveRepairService.instance().coordinators().stream()
                .filter(FullRepairs::counts)
                .filter(repair -> repair.getColumnFamilies().contains(table))
                .flatMap(repair -> repair.getCommonRanges().stream())
                .flatMap(common ->
                        common.ranges.stream().filter(range -> common.endpoints.containsAll(others(table, range))))
                .collect(Collectors.toSet());
    }

    /** The other replicas of a range, in all data centres. */
    private static Set<InetAddressAndPort> others(ColumnFamilyStore table, Range<Token> range) {
        return table.keyspace
                .getReplicationStrategy()
                .getNaturalReplicasForToken(range.right)
                .withoutSelf()
                .endpoints();
    }

    private static boolean counts(CoordinatorState repair) {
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
