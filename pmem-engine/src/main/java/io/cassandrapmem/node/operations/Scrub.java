package io.cassandrapmem.node.operations;

import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.IndexRebuild;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.Spiller;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.cassandra.db.SystemKeyspace;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.SecondaryIndexManager;
import org.apache.cassandra.index.internal.CassandraIndex;

/**
 * Recovers a table's damaged generations. A tree cannot be fixed in place, so the readable rows are spilled to
 * SSTables, and are later absorbed into a new generation.
 *
 * <p>Immutable. The calling thread waits for the spills.
 */
final class Scrub {
    private final PmemTable table;
    private final SecondaryIndexManager indexes;

    Scrub(PmemTable table) {
        this.table = table;
        this.indexes = table.cfs().indexManager;
    }

    /**
     * Spills the readable rows of the damaged generations, and rebuilds the indexes that cannot answer queries.
     *
     * @throws IllegalStateException if a spill fails; the message gives the reason
     */
    void mend(Set<HeapMemtable> damaged) {
        if (damaged.isEmpty()) {
            // A spill that has hit damage is not retried automatically. The scrub found no damage, so any such damage
            // was transient and the spill can be retried.
            table.node.spiller.retryNow(table);
            return;
        }
        table.node.disks.requireRoom(
                table.writableFolders(),
                damaged.stream()
                        .mapToLong(memtable -> memtable.generation().rawBytes())
                        .max()
                        .orElse(0));
        indexes.listIndexes().stream().filter(CassandraIndex.class::isInstance).forEach(this::markForRebuild);
        try {
            damaged.forEach(memtable -> table.node.spiller.spill(memtable, Spiller.Reason.SCRUB));
            // Rebuild the legacy indexes marked above, and also any index whose earlier build failed on the damage.
            indexes.rebuildIndexesBlocking(indexes.listIndexes().stream()
                    .filter(index -> !indexes.isIndexQueryable(index))
                    .map(index -> index.getIndexMetadata().name)
                    .collect(Collectors.toSet()));
        } finally {
            IndexRebuild.scheduleFailed(table, indexes.listIndexes());
        }
    }

    /**
     * Takes a legacy index out of service until it is rebuilt, because a scrub's spill writes no entries for it. The
     * mark is stored in the system keyspace, so that the index is also rebuilt after a crash.
     */
    private void markForRebuild(Index index) {
        SystemKeyspace.setIndexRemoved(table.cfs().getKeyspaceName(), index.getIndexMetadata().name);
        indexes.makeIndexNonQueryable(index, Index.Status.BUILD_FAILED);
    }
}
