package io.cassandrapmem.node.table;

import io.cassandrapmem.node.disk.DiskBudget;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.storage.store.Store;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.schema.TableId;

/**
 * A node's {@link PmemTable}s, by table id, and the services that they share.
 *
 * <p>Thread-safe without a lock. Entries are never removed, so a table id maps to the same object until the node stops.
 */
public final class PmemTables {
    public final Jobs jobs;
    public final DiskBudget disks;
    public final Spiller spiller;
    public final FlushGuardrails guardrails = new FlushGuardrails();
    /**
     * All the data directories, including the directory of the local system keyspaces. Any of them may hold the node's
     * records.
     */
    public final List<Path> dataDirectories;
    /** The data directories that hold the folders of users' tables. */
    final List<Path> tableDirectories = Stream.of(DatabaseDescriptor.getNonLocalSystemKeyspacesDataFileLocations())
            .map(Path::of)
            .collect(Collectors.toList());

    private final Function<String, Path> recordFiles;
    private final Map<TableId, PmemTable> tables = new ConcurrentHashMap<>();
    private volatile boolean replayed;

    /** @param recordFiles gives the path of one of the node's records, by its file name */
    public PmemTables(Jobs jobs, List<Path> dataDirectories, Function<String, Path> recordFiles) {
        this.jobs = jobs;
        this.disks = DiskBudget.ofThisNode(jobs);
        this.spiller = new Spiller(jobs);
        this.dataDirectories = dataDirectories;
        this.recordFiles = recordFiles;
    }

    /** Returns the table with this id. The first call for an id creates the object and reads its records from disk. */
    public PmemTable of(TableId id) {
        return tables.computeIfAbsent(
                id,
                first -> new PmemTable(
                        this,
                        id,
                        new TableRecord(recordFiles.apply(id + TableRecord.SUFFIX)),
                        new FileLedger(recordFiles.apply(id + FileLedger.SUFFIX))));
    }

    public Optional<PmemTable> find(TableId id) {
        return Optional.ofNullable(tables.get(id));
    }

    /** Empty for the hidden table of an index, and for a table that has been unloaded. */
    public Optional<PmemTable> find(ColumnFamilyStore cfs) {
        return find(cfs.metadata.id).filter(table -> table.isBoundTo(cfs));
    }

    /** All known tables, including tables that are not open or have never been in a heap. */
    public List<PmemTable> all() {
        return List.copyOf(tables.values());
    }

    /** The open tables that have a generation or whose schema asks for a heap, sorted by name. */
    public List<PmemTable> inUse() {
        return tables.values().stream()
                .filter(table -> table.isOpen()
                        && (table.isInHeap()
                                || table.bound()
                                        .filter(cfs -> HeapEligibility.isAskedFor(cfs.metadata()))
                                        .isPresent()))
                .sorted(Comparator.comparing(PmemTable::tableName))
                .collect(Collectors.toList());
    }

    /** The memtables that take writes, in any heap. */
    public List<HeapMemtable> writable() {
        return tables.values().stream()
                .filter(PmemTable::isOpen)
                .flatMap(table -> table.writable().stream())
                .collect(Collectors.toList());
    }

    public List<HeapMemtable> writableIn(Store store) {
        return writable().stream()
                .filter(memtable -> memtable.generation().store().equals(store))
                .collect(Collectors.toList());
    }

    public void commitLogReplayed() {
        replayed = true;
    }

    boolean hasReplayed() {
        return replayed;
    }
}
