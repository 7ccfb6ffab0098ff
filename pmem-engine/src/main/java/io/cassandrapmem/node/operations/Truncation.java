package io.cassandrapmem.node.operations;

import io.cassandrapmem.node.disk.DiskBudget;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.table.DataRemoval;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.tier.Tiering;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.overlay.ResidentTable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.config.DatabaseDescriptor;

/**
 * One TRUNCATE of a table and its views. Cassandra switches their memtables and takes the snapshot. Then one atomic
 * step, {@link #commit}, removes the generations and SSTables of each of these tables that is in a heap. A TRUNCATE
 * that fails before that step loses no row, and the generations that it switched out are spilled like any others.
 *
 * <p>Not thread-safe: the thread that runs the TRUNCATE uses an instance once. Purge, absorb and spills of the tables
 * are stopped while it runs, and the tables have no hot copies.
 */
final class Truncation {
    /**
     * The free disk space required for the system keyspaces. Cassandra ends a TRUNCATE by flushing a system table, and
     * a failed flush triggers {@code disk_failure_policy}.
     */
    private static final long SYSTEM_FLUSH_BYTES = 1 << 20;

    private final PmemTable base;
    private final Tiering tiering;
    /** The base table, followed by its views. */
    private final List<PmemTable> tables = new ArrayList<>();

    private boolean committed;

    Truncation(PmemTable base, Tiering tiering) {
        this.tiering = tiering;
        this.base = base;
        tables.add(base);
        base.cfs()
                .viewManager
                .allViewsCfs()
                .forEach(view -> base.node.find(view).ifPresent(tables::add));
    }

    /** @param snapshot whether the TRUNCATE writes a snapshot of the base table */
    void run(boolean snapshot, ResidentTable.Truncate cassandraTruncate) {
        List<Pause> pauses = new ArrayList<>();
        try {
            tables.forEach(table -> pauses.add(table.removal.stopJobs()));
            tables.forEach(table -> pauses.add(tiering.of(table).suspend()));
            boolean anyInHeap = tables.stream().anyMatch(PmemTable::isInHeap);
            if (anyInHeap) {
                requirePossible(snapshot);
            }
            cassandraTruncate.run(base.isInHeap(), this::commit);
            if (anyInHeap && !committed) {
                throw refusal("its compactions did not stop. Try again.");
            }
        } finally {
            try {
                // If the keyspace has no durable writes, Cassandra has told SAI to forget the old generations. Register
                // the generations that remain with SAI again.
                tables.stream()
                        .flatMap(table -> table.memtables().stream())
                        .forEach(memtable -> memtable.indexes().registerWithSai());
            } finally {
                pauses.forEach(Pause::close);
            }
        }
    }

    private void requirePossible(boolean snapshot) {
        if (!tables.stream().allMatch(table -> table.removal.canTruncate())) {
            throw refusal(
                    "its heap takes no writes, or a spill has failed at its last step. `pmemtool status` says why.");
        }
        if (Stream.of(DatabaseDescriptor.getLocalSystemKeyspacesDataFileLocations())
                .anyMatch(directory -> DiskBudget.freeBytes(Path.of(directory)) < SYSTEM_FLUSH_BYTES)) {
            throw refusal("the disk of the system keyspaces is full. Free some space there.");
        }
        try {
            base.node.disks.requireRoom(base.writableFolders(), snapshot ? base.rawBytes() : 0);
        } catch (JobBlockedException e) {
            throw refusal("for its snapshot " + e.getMessage());
        }
    }

    private void commit(long truncatedAtMillis) {
        assert !committed : "A TRUNCATE commits once";
        List<PmemTable> inHeaps = tables.stream().filter(PmemTable::isInHeap).collect(Collectors.toList());
        if (!inHeaps.isEmpty()) {
            base.node
                    .jobs
                    .create(Job.Kind.UPKEEP, inHeaps.get(0))
                    .runOnce(() -> DataRemoval.truncate(inHeaps, truncatedAtMillis));
        }
        committed = true;
    }

    private IllegalStateException refusal(String cause) {
        return new IllegalStateException("Cannot truncate " + base + ", and nothing has changed: " + cause);
    }
}
