package io.cassandrapmem.metrics;

import io.cassandrapmem.maintenance.Absorber;
import io.cassandrapmem.maintenance.TableRules;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.OpenTables;
import io.cassandrapmem.memtable.RequestCounts;
import io.cassandrapmem.memtable.Residency;
import io.cassandrapmem.partition.PartitionTree;
import io.cassandrapmem.partition.PurgeRules;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.jspecify.annotations.Nullable;

/** The figures of a table that is, or asks to be, in a heap. */
final class TableFigures {
    /** The backlog is counted when it is asked for, and no further than this. */
    private static final int MOST_BACKLOG = 100_000;

    static final List<Figure<ColumnFamilyStore>> ALL = List.of(
            Figure.text("keyspace_name", ColumnFamilyStore::getKeyspaceName),
            Figure.text("table_name", ColumnFamilyStore::getTableName),
            Figure.bigint("partitions", table -> sum(table, HeapMemtable::partitionCount)),
            Figure.bigint("used_bytes", table -> sum(table, HeapMemtable::getLiveDataSize)),
            Figure.integer("sstables", table -> table.getLiveSSTables().size()),
            Figure.flag(
                    "spilled",
                    table -> current(table)
                            .filter(memtable -> memtable.standing().isSpilled())
                            .isPresent()),
            Figure.bigint("spill_remaining_bytes", table -> sum(table, HeapMemtable::bytesLeftToSpill)),
            Figure.bigint("absorb_remaining_bytes", TableFigures::bytesToAbsorb),
            Figure.bigint(
                    "purge_backlog",
                    table -> current(table).map(TableFigures::purgeBacklog).orElse(0L)),
            Figure.bigint("short_path_hits", table -> requests(table).hits()),
            Figure.bigint("short_path_misses", table -> requests(table).misses()),
            Figure.ratio("short_path_hit_rate", TableFigures::hitRate),
            Figure.text(
                    "kept_in_sstables_because",
                    table -> Residency.obstacle(table.metadata()).orElse(null)));

    private TableFigures() {}

    static List<ColumnFamilyStore> tables() {
        return OpenTables.all().stream()
                .filter(table -> Residency.isAskedFor(table.metadata())
                        || !HeapMemtable.of(table).isEmpty())
                .sorted(Comparator.comparing(ColumnFamilyStore::getKeyspaceName)
                        .thenComparing(ColumnFamilyStore::getTableName))
                .collect(Collectors.toList());
    }

    private static long bytesToAbsorb(ColumnFamilyStore table) {
        return current(table)
                        .filter(memtable -> !memtable.standing().isSpilled())
                        .isPresent()
                ? Absorber.bytesToRead(table)
                : 0;
    }

    private static long purgeBacklog(HeapMemtable memtable) {
        PurgeRules rules = new TableRules(memtable);
        int due = 0;
        for (PartitionTree tree : memtable.generation().trees()) {
            due += tree.countDue(rules, MOST_BACKLOG - due);
        }
        return due;
    }

    private static @Nullable Double hitRate(ColumnFamilyStore table) {
        long hits = requests(table).hits();
        long all = hits + requests(table).misses();
        return all == 0 ? null : (double) hits / all;
    }

    private static RequestCounts requests(ColumnFamilyStore table) {
        return current(table).map(memtable -> memtable.standing().requests).orElseGet(RequestCounts::new);
    }

    private static Optional<HeapMemtable> current(ColumnFamilyStore table) {
        return Optional.of(table.getCurrentMemtable())
                .filter(HeapMemtable.class::isInstance)
                .map(HeapMemtable.class::cast);
    }

    private static long sum(ColumnFamilyStore table, ToLongFunction<HeapMemtable> figure) {
        return HeapMemtable.of(table).stream().mapToLong(figure).sum();
    }
}
