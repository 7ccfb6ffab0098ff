package io.cassandrapmem.node.metrics;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.node.maintenance.Absorber;
import io.cassandrapmem.node.maintenance.TablePurgeRules;
import io.cassandrapmem.node.table.HeapEligibility;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.tier.TieredTable;
import io.cassandrapmem.node.tier.Tiering;
import io.cassandrapmem.storage.partition.Coverage;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.PurgeRules;
import io.cassandrapmem.storage.store.Generation;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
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
                                    .sum()
                            + of.hotCopy().map(Generation::partitionCount).orElse(0L)),
            Figure.bigint(
                    "used_bytes",
                    of -> of.table.usedBytes()
                            + of.hotCopy().map(Generation::sizeBytes).orElse(0L)
                            + of.tiered().map(TieredTable::deltaBytes).orElse(0L)),
            Figure.bigint(
                    "raw_bytes",
                    of -> of.table.rawBytes()
                            + of.hotCopy().map(Generation::rawBytes).orElse(0L)
                            + of.tiered().map(TieredTable::deltaBytes).orElse(0L)),
            Figure.integer(
                    "dictionaries",
                    of -> Stream.concat(
                                    of.table.memtables().stream().map(HeapMemtable::generation), of.hotCopy().stream())
                            .mapToInt(generation -> generation.compression().dictionaryCount())
                            .sum()),
            Figure.integer("sstables", of -> of.cfs.getLiveSSTables().size()),
            Figure.flag("spilled", of -> of.table.writable().isPresent() && of.table.record.isSpilled()),
            Figure.flag(
                    "spilled_for_room", of -> of.table.writable().isPresent() && of.table.record.isSpilledForRoom()),
            Figure.bigint("spill_remaining_bytes", of -> of.table.node.spiller.remainingBytes(of.table)),
            Figure.bigint(
                    "absorb_remaining_bytes",
                    of -> of.table.writable().isPresent() && of.table.wantsAbsorb() ? Absorber.bytesToRead(of.cfs) : 0),
            Figure.bigint(
                    "purge_backlog",
                    of -> of.table
                            .writable()
                            .map(HeapMemtable::generation)
                            .or(of::hotCopy)
                            .map(of::purgeBacklog)
                            .orElse(0L)),
            Figure.integer(
                    "failed_jobs",
                    of -> JobFigures.countFailed(
                            of.table.node.jobs, subject -> subject.tableName().equals(of.table.tableName()))),
            Figure.bigint("short_path_hits", of -> of.table.requests.hits()),
            Figure.bigint("short_path_misses", of -> of.table.requests.misses()),
            Figure.bigint("short_path_mismatches", of -> of.table.digestMismatches.sum()),
            Figure.bigint("short_path_replica_hits", of -> of.table.replicaRequests.hits()),
            Figure.bigint("short_path_replica_misses", of -> of.table.replicaRequests.misses()),
            Figure.ratio("short_path_hit_rate", of -> rate(of.table.requests.hits(), of.table.requests.misses())),
            Figure.flag("kept_in_sstables", of -> of.whyKeptInSSTables().isPresent()),
            Figure.text("kept_in_sstables_because", of -> of.whyKeptInSSTables().orElse(null)),
            Figure.text(
                    "hot_copy",
                    of -> of.ifTiered(
                            tiered -> tiered.coverage().map(Coverage::toString).orElse("off"))),
            Figure.text(
                    "hot_copy_off_because",
                    of -> of.ifTiered(tiered -> tiered.obstacle().orElse(null))),
            Figure.flag(
                    "hot_copy_is_off",
                    of -> of.tiered().flatMap(TieredTable::obstacle).isPresent()),
            Figure.flag(
                    "hot_copy_is_whole",
                    of -> of.tiered().flatMap(TieredTable::coverage).equals(Optional.of(Coverage.WHOLE))),
            Figure.bigint("hot_hits", of -> of.ifTiered(tiered -> tiered.counts.hits.sum())),
            Figure.bigint("hot_misses", of -> of.ifTiered(tiered -> tiered.counts.misses.sum())),
            Figure.ratio(
                    "hot_hit_rate",
                    of -> of.ifTiered(tiered -> rate(tiered.counts.hits.sum(), tiered.counts.misses.sum()))),
            Figure.bigint("hot_fills", of -> of.ifTiered(tiered -> tiered.counts.fills.sum())),
            Figure.bigint("hot_evictions", of -> of.ifTiered(tiered -> tiered.counts.evictions.sum())),
            Figure.bigint("hot_abandons", of -> of.ifTiered(tiered -> tiered.counts.abandons.sum())),
            Figure.bigint("delta_bytes", of -> of.ifTiered(TieredTable::deltaBytes)),
            Figure.flag(
                    "delta_is_overdue",
                    of -> of.tiered().filter(TieredTable::isDeltaOverdue).isPresent()),
            Figure.bigint(
                    "delta_age_millis",
                    of -> of.ifTiered(tiered -> tiered.deltaAge().toMillis())));

    final ColumnFamilyStore cfs;

    private final PmemTable table;
    private final Tiering tiering;

    private TableFigures(PmemTable table, ColumnFamilyStore cfs, Tiering tiering) {
        this.tiering = tiering;
        this.table = table;
        this.cfs = cfs;
    }

    static List<TableFigures> of(PmemTables tables, Tiering tiering) {
        return tables.inUse().stream()
                .flatMap(table -> table.bound().map(cfs -> new TableFigures(table, cfs, tiering)).stream())
                .collect(Collectors.toList());
    }

    /**
     * Returns how many entries of the generation's purge queues are due, or null if a queue is damaged. The purge job
     * reports that damage.
     */
    private @Nullable Long purgeBacklog(Generation generation) {
        PurgeRules rules = new TablePurgeRules(cfs, generation);
        int due = 0;
        try {
            for (PartitionTree tree : generation.trees()) {
                due += tree.countDue(rules, MAX_BACKLOG - due);
            }
        } catch (HeapDamagedException e) {
            return null;
        }
        return (long) due;
    }

    private Optional<String> whyKeptInSSTables() {
        boolean lacksHeap = HeapEligibility.asksForDiskCopy(cfs.metadata())
                && !table.isInHeap()
                && tiered().flatMap(TieredTable::home).isEmpty();
        return HeapEligibility.obstacle(cfs.metadata())
                .or(() -> Optional.of("its heap could not be made; the log says why")
                        .filter(reason -> lacksHeap));
    }

    /** Returns empty unless the table's schema asks for a disk copy. */
    private Optional<TieredTable> tiered() {
        return tiering.find(table).filter(tiered -> HeapEligibility.asksForDiskCopy(cfs.metadata()));
    }

    private Optional<Generation> hotCopy() {
        return tiered().flatMap(TieredTable::hotGeneration);
    }

    private <T> @Nullable T ifTiered(Function<TieredTable, @Nullable T> reading) {
        return tiered().map(reading).orElse(null);
    }

    private static @Nullable Double rate(long hits, long misses) {
        return hits + misses == 0 ? null : (double) hits / (double) (hits + misses);
    }
}
