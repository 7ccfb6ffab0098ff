package io.cassandrapmem.node.table;

import com.google.common.base.Preconditions;
import io.cassandrapmem.node.job.Job;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.SecondaryIndexManager;

/** Rebuilds an index in the background after a transient failure has left the index unable to answer queries. */
public final class IndexRebuild {
    private IndexRebuild() {}

    public static List<Index> queryable(PmemTable table) {
        SecondaryIndexManager indexes = table.cfs().indexManager;
        return indexes.listIndexes().stream().filter(indexes::isIndexQueryable).collect(Collectors.toList());
    }

    /** Schedules a rebuild of each given index that is still registered and is not queryable. */
    public static void scheduleFailed(PmemTable table, Collection<Index> indexes) {
        indexes.stream().filter(index -> hasFailed(table, index)).forEach(index -> schedule(table, index));
    }

    /** Starts a job that rebuilds the index until it is queryable or dropped, unless such a job exists already. */
    public static void schedule(PmemTable table, Index index) {
        if (!table.rebuilding.add(index)) {
            return;
        }
        table.node.jobs.submit(table.node.jobs.create(Job.Kind.INDEX_BUILD, table), () -> {
            if (hasFailed(table, index)) {
                table.node.spiller.complete(table);
                table.cfs().indexManager.rebuildIndexesBlocking(Set.of(index.getIndexMetadata().name));
                Preconditions.checkState(!hasFailed(table, index), "The index has failed again during its build.");
            }
            table.rebuilding.remove(index);
            // If the index failed again between the check above and the removal, schedule() found the index still in
            // the set and started no job. So check once more.
            scheduleFailed(table, List.of(index));
        });
    }

    private static boolean hasFailed(PmemTable table, Index index) {
        if (!table.isOpen()) {
            return false;
        }
        SecondaryIndexManager indexes = table.cfs().indexManager;
        return indexes.listIndexes().contains(index) && !indexes.isIndexQueryable(index);
    }
}
