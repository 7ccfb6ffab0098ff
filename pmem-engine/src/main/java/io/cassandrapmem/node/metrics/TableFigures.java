package io.cassandrapmem.node.metrics;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.node.maintenance.Absorber;
import io.cassandrapmem.node.maintenance.TablePurgeRules;
import io.cassandrapmem.node.table.HeapEligibility;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.PurgeRules;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.jspecify.annotations.Nullable;

/**
 * The figures of a table that is in a heap, or whose schema asks for a heap. Has no mutable state. Any thread may read
 * the figures, and the table may be dropped during the read.
 */
final class TableFigures {
    /** The purge backlog is counted on each read, so counting stops at this limit. */
    private static final int MAX_BACKLOG = 100_000;

    static final List<Figure<TableFigures>> ALL = List.of(
            Figure.text("keyspace_name", of -> of.cfs.getKeyspaceName()),
            Figure.text("table_name", of -> of.cfs.getTableName()),
            Figure.bigint(
                    "partitions",
                    of -> of.table.memtables().stream()
                            .mapToLong(HeapMemtable::partitionCount)
                            .sum()),
            Figure.bigint("used_bytes", of -> of.table.usedBytes()),
            Figure.integer("sstables", of -> of.cfs.getLiveSSTables().size()),
            Figure.flag("spilled", of -> of.table.writable().isPresent() && of.table.record.isSpilled()),
            Figure.bigint("spill_remaining_bytes", of -> of.table.node.spiller.remainingBytes(of.table)),
            Figure.bigint(
                    "absorb_remaining_bytes",
                    of -> of.table.writable().isPresent() && of.table.wantsAbsorb() ? Absorber.bytesToRead(of.cfs) : 0),
            Figure.bigint(
                    "purge_backlog",
                    of -> of.table.writable().map(TableFigures::purgeBacklog).orElse(0L)),
            Figure.integer(
                    "failed_jobs",
                    of -> JobFigures.countFailed(
                            of.table.node.jobs, subject -> subject.tableName().equals(of.table.tableName()))),
            Figure.bigint("short_path_hits", of -> of.table.requests.hits()),
            Figure.bigint("short_path_misses", of -> of.table.requests.misses()),
            Figure.bigint("short_path_mismatches", of -> of.table.digestMismatches.sum()),
            Figure.bigint("short_path_replica_hits", of -> of.table.replicaRequests.hits()),
            Figure.bigint("short_path_replica_misses", of -> of.table.replicaRequests.misses()),
            Figure.ratio("short_path_hit_rate", TableFigures::hitRate),
            Figure.text(
                    "kept_in_sstables_because",
                    of -> HeapEligibility.obstacle(of.cfs.metadata()).orElse(null)));

    final ColumnFamilyStore cfs;

    private final PmemTable table;

    private TableFigures(PmemTable table, ColumnFamilyStore cfs) {
        this.table = table;
        this.cfs = cfs;
    }

    static List<TableFigures> of(PmemTables tables) {
        return tables.inUse().stream()
                .flatMap(table -> table.bound().map(cfs -> new TableFigures(table, cfs)).stream())
                .collect(Collectors.toList());
    }

    /**
     * Returns how many entries of the generation's purge queues are due, or null if a queue is damaged. The purge job
     * reports that damage.
     */
    private static @Nullable Long purgeBacklog(HeapMemtable memtable) {
        PurgeRules rules = new TablePurgeRules(memtable);
        int due = 0;
        try {
            for (PartitionTree tree : memtable.generation().trees()) {
                due += tree.countDue(rules, MAX_BACKLOG - due);
            }
        } catch (HeapDamagedException e) {
            return null;
        }
        return (long) due;
    }

    private @Nullable Double hitRate() {
        long hits = table.requests.hits();
        long all = hits + table.requests.misses();
        return all == 0 ? null : (double) hits / all;
    }
}
