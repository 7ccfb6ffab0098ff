package io.cassandrapmem.node.operations;

import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.store.Generation;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.cassandra.repair.consistent.ConsistentSession;
import org.apache.cassandra.repair.consistent.LocalSession;
import org.apache.cassandra.repair.consistent.LocalSessions;
import org.apache.cassandra.service.ActiveRepairService;
import org.apache.cassandra.utils.TimeUUID;

/**
 * Records which rows in a heap an incremental repair has covered, as anticompaction does for SSTables. When a session
 * is prepared, the writable generation of each of its tables starts a new round. When the session succeeds, the earlier
 * rounds are marked as repaired in the session's ranges. A session that a restart or a spill interrupts marks nothing,
 * which only gives the next repair more to do.
 *
 * <p>Cassandra's repair threads call it. Its only state is a concurrent map, which has an entry for each session from
 * the time that the session is prepared until it completes.
 */
public final class IncrementalRepairs implements LocalSessions.Listener {
    /** For each session, the last round that it covers in each generation. */
    private final Map<TimeUUID, Map<Generation, Long>> sessions = new ConcurrentHashMap<>();

    private final PmemTables tables;

    public IncrementalRepairs(PmemTables tables) {
        this.tables = tables;
    }

    @Override
    public void onIRStateChange(LocalSession session) {
        if (session.getState() == ConsistentSession.State.PREPARED) {
            sessions.put(session.sessionID, begin(session));
        } else if (session.isCompleted()) {
            Map<Generation, Long> rounds = sessions.remove(session.sessionID);
            if (rounds != null
                    && session.getState() == ConsistentSession.State.FINALIZED
                    && session.repairedAt != ActiveRepairService.UNREPAIRED_SSTABLE) {
                rounds.forEach((generation, round) -> generation.markRepaired(KeyRange.of(session.ranges), round));
            }
        }
    }

    private Map<Generation, Long> begin(LocalSession session) {
        return tables.writable().stream()
                .filter(memtable -> session.tableIds.contains(memtable.metadata().id))
                .map(HeapMemtable::generation)
                .collect(Collectors.toMap(Function.identity(), Generation::endRound));
    }
}
