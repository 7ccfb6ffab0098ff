package io.cassandrapmem.node.table;

import com.google.common.base.Preconditions;
import io.cassandrapmem.node.job.Job;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.SecondaryIndexManager;

/** Builds an index again, in the background, when a failure that can pass has left it unable to answer queries. */
public final class IndexRebuild {
    private IndexRebuild() {}

    public static List<Index> queryable(PmemTable table) {
        SecondaryIndexManager indexes = table.cfs().indexManager;
        return indexes.listIndexes().stream().filter(indexes::isIndexQueryable).collect(Collectors.toList());
    }

    /** Schedules those of some indexes that answer no queries now. */
    public static void scheduleFailed(PmemTable table, Collection<Index> indexes) {
        indexes.stream().filter(index -> hasFailed(table, index)).forEach(index -> schedule(table, index));
    }

    /** Rebuilds an index until it answers queries, or is dropped. */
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
            // A failure since the check has found this job still listed, and so has scheduled none.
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
