package io.cassandrapmem.node.tier;

import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.Iterables;
import com.google.common.collect.Multimaps;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.node.disk.CommitLogFiles;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.overlay.JobThread;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Role;
import io.cassandrapmem.storage.store.Store;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.cassandra.io.FSError;
import org.apache.cassandra.schema.TableId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A node's {@link TieredTable}s. Thread-safe without a lock. */
public final class Tiering {
    private static final Logger LOG = LoggerFactory.getLogger(Tiering.class);

    private final PmemTables pmemTables;
    private final Map<TableId, TieredTable> tables = new ConcurrentHashMap<>();

    public Tiering(PmemTables pmemTables) {
        this.pmemTables = pmemTables;
    }

    /** Returns the object for a table that is bound, and creates it at the first call. */
    public TieredTable of(PmemTable table) {
        return tables.computeIfAbsent(table.id, first -> new TieredTable(table));
    }

    /** Returns empty for a table that has had neither a delta nor a TRUNCATE since it was opened. */
    public Optional<TieredTable> find(PmemTable table) {
        return Optional.ofNullable(tables.get(table.id));
    }

    /** Frees what a table has in heaps, when the table is dropped or is about to be opened again. */
    public void unload(PmemTable table) {
        Optional.ofNullable(tables.remove(table.id)).ifPresent(TieredTable::unload);
    }

    /**
     * Resumes or drops the deltas and hot copies that a heap holds at the node's start, whatever its configuration says
     * now. The tables must be open, and the commit log not yet replayed.
     *
     * @param onDamage is told of damage in the heap, and of a failure to drop something from it
     */
    public void recover(Store store, Consumer<Throwable> onDamage) {
        ImmutableListMultimap<TableId, Generation> stored = Multimaps.index(
                Iterables.filter(store.generations(), generation -> !generation.isSole()), Generation::tableId);
        Set<Long> logSegments =
                stored.isEmpty() || CommitLogFiles.areReplayedInPart() ? Set.of() : CommitLogFiles.segmentIds();
        for (TableId id : stored.keySet()) {
            List<Generation> unwanted = new ArrayList<>(stored.get(id));
            try {
                JobThread.run(() -> pmemTables
                        .find(id)
                        .filter(PmemTable::isOpen)
                        .flatMap(table -> new TierRecovery(of(table), logSegments).recover(stored.get(id)))
                        .ifPresent(unwanted::remove));
            } catch (RuntimeException | FSError e) {
                LOG.warn(
                        "{} starts without its hot copy, from its commit log and SSTables",
                        unwanted.get(0).description().name(),
                        e);
                Damage.findIn(e).ifPresent(onDamage);
            }
            drop(unwanted, onDamage);
        }
    }

    private static void drop(List<Generation> generations, Consumer<Throwable> onFailure) {
        // A hot copy goes before the deltas, whose keys would tell the next start where that copy is wrong.
        generations.sort(Comparator.comparing(generation -> generation.role() instanceof Role.Delta));
        try {
            generations.forEach(Generation::retire);
            generations.forEach(Generation::discard);
        } catch (HeapException | FormatException e) {
            LOG.error(
                    "Cannot drop a delta or a hot copy of {}",
                    generations.get(0).description().name(),
                    e);
            onFailure.accept(e);
        }
    }
}
