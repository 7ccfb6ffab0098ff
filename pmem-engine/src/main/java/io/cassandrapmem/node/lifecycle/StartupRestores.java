package io.cassandrapmem.node.lifecycle;

import com.google.common.base.Joiner;
import com.google.common.collect.FluentIterable;
import com.google.common.collect.Maps;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.disk.FolderChanges;
import io.cassandrapmem.node.disk.FolderMark;
import io.cassandrapmem.node.disk.OrphanSnapshot;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.operations.TableRestore;
import io.cassandrapmem.node.table.HeapEligibility;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.node.table.TableRecord;
import io.cassandrapmem.storage.store.Generation;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reconciles the heaps with the tables' folders at startup, before any table opens. If a restore has replaced a table's
 * folder, the table's rows in the heap are moved to a snapshot, so that the table has exactly the backup's rows. If
 * files were changed and the operator's intent is unclear, the start is refused. Removals of SSTables and generations
 * that a crash interrupted are also finished here.
 *
 * <p>The operator's intent, the disk space and any pending refill are checked before any rows or SSTables are changed.
 * A table's ledger is written last, so if the start is interrupted, the next start repeats the same steps. Only the
 * startup thread uses this class.
 */
final class StartupRestores {
    private static final Logger LOG = LoggerFactory.getLogger(StartupRestores.class);

    private final PmemTables tables;
    private final MemtableSelector selector;
    private final Collection<OpenHeap> heaps;

    StartupRestores(PmemTables tables, MemtableSelector selector, Collection<OpenHeap> heaps) {
        this.tables = tables;
        this.selector = selector;
        this.heaps = heaps;
    }

    /**
     * Returns one element for each table that was in the named heap at the last run: true if a restore has replaced the
     * table's folder since then.
     */
    static List<Boolean> replacedIn(String heapName, PmemTables tables) {
        return tables.all().stream()
                .filter(table -> table.ledger.exists() && table.heapName().equals(heapName))
                .map(table -> table.ledger.changes(table.folders()).kind == FolderChanges.Kind.REPLACED)
                .collect(Collectors.toList());
    }

    /**
     * Marks each table whose folders were deleted as replaced by a restore. Must run before Cassandra recreates those
     * folders.
     */
    static void markDeleted(PmemTables tables) {
        tables.all().stream()
                .filter(table -> table.ledger.exists() && FolderChanges.areDeleted(table.folders()))
                .forEach(table -> FolderMark.choose(table.folders().get(0), FolderMark.Choice.REPLACE));
    }

    /** @throws ConfigurationException to refuse the start */
    void apply() {
        List<PmemTable> recorded =
                tables.all().stream().filter(table -> table.ledger.exists()).collect(Collectors.toList());
        recorded.forEach(base -> base.ledger.forEachOfViews((view, discards) ->
                tables.find(view).filter(recorded::contains).ifPresent(found -> found.ledger.adopt(discards))));
        Map<PmemTable, FolderChanges> changes = FluentIterable.from(recorded)
                .append(tablesWithoutLedger())
                .toMap(table -> table.ledger.changes(table.folders()));
        Set<PmemTable> replaced = Maps.filterValues(changes, change -> change.kind == FolderChanges.Kind.REPLACED)
                .keySet();
        requireClearIntent(changes);
        requireRoom(replaced);
        heaps.forEach(heap -> heap.refill.findTablesLackingRows(replaced));
        String tag = TableRestore.newTag();
        changes.forEach((table, change) -> {
            selector.unclaimed(table.id).stream()
                    .filter(generation -> isTruncated(table, generation))
                    .forEach(StartupRestores::retireAndDiscard);
            if (replaced.contains(table)) {
                setAside(table, tag);
            } else {
                change.returned.forEach(table.ledger::forget);
                table.ledger.deleteDiscarded(table.folders());
            }
        });
        // Update the ledgers only after all tables have been processed, because a base table's ledger may be the only
        // record of its views' discards.
        changes.forEach(this::updateLedger);
    }

    /**
     * Returns the tables whose schema puts them in a heap but that have no ledger, as after an upgrade from heap format
     * 1. Also gives each such table its name and folders from the schema.
     */
    private List<PmemTable> tablesWithoutLedger() {
        List<PmemTable> found = new ArrayList<>();
        for (KeyspaceMetadata keyspace : Schema.instance.distributedKeyspaces()) {
            for (TableMetadata schema : keyspace.tablesAndViews()) {
                if (HeapEligibility.isEligible(schema)
                        && !tables.of(schema.id).ledger.exists()) {
                    tables.of(schema.id).describeAs(schema, schema.params.memtable.configurationKey());
                    found.add(tables.of(schema.id));
                }
            }
        }
        return found;
    }

    private void updateLedger(PmemTable table, FolderChanges change) {
        if (table.ledger.clearDiscards() || change.kind != FolderChanges.Kind.NONE) {
            table.ledger.update(table);
        }
        // The remaining writes are retried in the background if they fail: a full disk may prevent the start only if
        // the update above is needed.
        tables.jobs.runNowOrLater(table, () -> {
            if (table.ledger.exists()
                    && table.ledger.isBehind()
                    && Schema.instance.getTableMetadata(table.id) != null) {
                table.ledger.update(table);
            }
            StrictFiles.unchecked(() -> FolderChanges.retireManifest(table.folders()));
        });
    }

    private void requireClearIntent(Map<PmemTable, FolderChanges> changes) {
        List<String> questions = new ArrayList<>();
        changes.forEach((table, change) -> {
            boolean matters = !rowsOf(table).isEmpty()
                    || !change.leftovers.isEmpty()
                    || heaps.stream().anyMatch(heap -> heap.refill.wouldSetAside(table));
            if (change.kind == FolderChanges.Kind.UNCLEAR
                    && matters
                    && Schema.instance.getTableMetadata(table.id) != null) {
                questions.add(question(table, change));
            }
        });
        if (!questions.isEmpty()) {
            throw new ConfigurationException(String.join(" ", questions) + " Then start the node again.", false);
        }
    }

    private static String question(PmemTable table, FolderChanges change) {
        String leftovers = change.leftovers.isEmpty()
                ? ""
                : " A TRUNCATE, a DROP or an absorb had removed " + String.join(", ", change.leftovers)
                        + ". If you put those files back, choose --replace; otherwise move them away first.";
        return "The folder of " + table + ", a table in a heap, " + change.finding + "." + leftovers
                + " To make the folder's SSTables the whole table, and save the heap's rows as a snapshot, run `pmemtool restore --replace "
                + change.folder
                + "`. To keep the heap's rows and add the SSTables to them, run `pmemtool restore --merge "
                + change.folder + "`.";
    }

    private void requireRoom(Set<PmemTable> replaced) {
        List<PmemTable> withRows =
                replaced.stream().filter(table -> !rowsOf(table).isEmpty()).collect(Collectors.toList());
        try {
            tables.disks.requireRoom(
                    withRows.stream().flatMap(table -> table.folders().stream()).collect(Collectors.toList()),
                    withRows.stream()
                            .flatMap(table -> rowsOf(table).stream())
                            .mapToLong(Generation::rawBytes)
                            .sum());
        } catch (JobBlockedException e) {
            throw refusal(withRows, e);
        }
    }

    private void setAside(PmemTable table, String tag) {
        List<Generation> rows = rowsOf(table);
        if (!rows.isEmpty()) {
            Job job = tables.jobs.create(Job.Kind.RESTORE, table);
            OrphanSnapshot snapshot = new OrphanSnapshot(tables.disks, table, table.ledger.ids);
            try {
                job.runOnce(() -> LOG.warn(
                        "The folder of {} was restored. The rows that it had in the heap are now its snapshot {}",
                        table,
                        snapshot.write(job, tag, rows, Set.of())));
            } catch (IllegalStateException e) {
                throw refusal(List.of(table), e);
            }
        }
        selector.unclaimed(table.id).forEach(StartupRestores::retireAndDiscard);
        table.ledger.orphaned().forEach(table.ledger::forget);
        table.record.setSpill(TableRecord.Spill.NONE);
    }

    private List<Generation> rowsOf(PmemTable table) {
        return selector.unclaimed(table.id).stream()
                .filter(generation -> !generation.isEmpty() && !isTruncated(table, generation))
                .collect(Collectors.toList());
    }

    private boolean isTruncated(PmemTable table, Generation generation) {
        return table.ledger.isTruncated(
                FileLedger.nameOf(generation, selector.heapOf(generation).settings().name));
    }

    private static void retireAndDiscard(Generation generation) {
        generation.retire();
        generation.discard();
    }

    private static ConfigurationException refusal(List<PmemTable> restored, IllegalStateException cause) {
        return new ConfigurationException(
                "The folder of " + Joiner.on(", ").join(restored)
                        + " was restored, and the newer rows in the heap cannot be saved as a snapshot: "
                        + cause.getMessage() + " Then start the node again.",
                false);
    }
}
