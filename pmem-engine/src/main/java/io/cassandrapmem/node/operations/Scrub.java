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

/** Mends a table's damaged generations. A tree cannot be mended in place, so what is readable is spilled, to be absorbed afresh. */
final class Scrub {
    private final PmemTable table;
    private final SecondaryIndexManager indexes;

    Scrub(PmemTable table) {
        this.table = table;
        this.indexes = table.cfs().indexManager;
    }

    /** @throws IllegalStateException if a spill fails, and says why */
    void mend(Set<HeapMemtable> damaged) {
        if (damaged.isEmpty()) {
            // A spill that met damage which has passed is not tried again unasked.
            table.node.spiller.retryNow(table);
            return;
        }
        table.node.disks.requireRoom(
                table.writableFolders(),
                damaged.stream().mapToLong(HeapMemtable::getLiveDataSize).max().orElse(0));
        indexes.listIndexes().stream().filter(CassandraIndex.class::isInstance).forEach(this::distrust);
        try {
            damaged.forEach(memtable -> table.node.spiller.spill(memtable, Spiller.Reason.SCRUB));
            // Also those whose build the damage had failed.
            indexes.rebuildIndexesBlocking(indexes.listIndexes().stream()
                    .filter(index -> !indexes.isIndexQueryable(index))
                    .map(index -> index.getIndexMetadata().name)
                    .collect(Collectors.toSet()));
        } finally {
            IndexRebuild.scheduleFailed(table, indexes.listIndexes());
        }
    }

    /** The spill writes no entries of a legacy index, so the index needs a rebuild, also after a crash. */
    private void distrust(Index index) {
        SystemKeyspace.setIndexRemoved(table.cfs().getKeyspaceName(), index.getIndexMetadata().name);
        indexes.makeIndexNonQueryable(index, Index.Status.BUILD_FAILED);
    }
}
