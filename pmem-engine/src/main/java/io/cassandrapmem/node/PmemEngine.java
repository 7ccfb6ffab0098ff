package io.cassandrapmem.node;

import static java.util.Objects.requireNonNull;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.Residency;
import io.cassandrapmem.overlay.Engine;
import io.cassandrapmem.overlay.Overlay;
import io.cassandrapmem.overlay.ResidentMemtable;
import io.cassandrapmem.sstable.SSTableExport;
import io.cassandrapmem.store.Generation;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.config.ParameterizedClass;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.virtual.VirtualKeyspaceRegistry;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.cassandra.schema.MemtableParams;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.NoSpamLogger;
import org.apache.cassandra.utils.Throwables;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives each table the memtable that its schema, and the rows it already has in a heap, call for. */
public final class PmemEngine implements Engine {
    private static final Logger LOG = LoggerFactory.getLogger(PmemEngine.class);

    private final Map<String, OpenHeap> heaps;
    /** The generations that were in the heaps at start, until their tables open. More than one means that a spill was cut off. */
    private final Map<TableId, Queue<Generation>> unclaimed = new ConcurrentHashMap<>();

    private PmemEngine(Map<String, OpenHeap> heaps) {
        this.heaps = heaps;
        for (OpenHeap heap : heaps.values()) {
            for (Generation generation : heap.store.generations()) {
                if (!generation.isOrphan()) {
                    unclaimed
                            .computeIfAbsent(generation.tableId(), id -> new ConcurrentLinkedQueue<>())
                            .add(generation);
                }
            }
        }
    }

    /** Starts the engine for the overlay. */
    public static final class Starter implements Engine.Provider {
        @Override
        public Engine start(Map<String, ParameterizedClass> configurations) {
            List<Path> dataDirectories = dataDirectories();
            Map<String, OpenHeap> heaps = new TreeMap<>();
            try {
                for (HeapSettings settings : validate(configurations, HeapRecords.occupied(dataDirectories))) {
                    heaps.put(settings.name, OpenHeap.open(settings, dataDirectories));
                }
            } catch (ConfigurationException e) {
                heaps.values().forEach(OpenHeap::close);
                throw e;
            }
            PmemEngine engine = new PmemEngine(heaps);
            engine.shutDownWithNode();
            return engine;
        }
    }

    private static List<Path> dataDirectories() {
        return Stream.of(DatabaseDescriptor.getAllDataFileLocations())
                .map(Path::of)
                .collect(Collectors.toList());
    }

    static List<HeapSettings> validate(Map<String, ParameterizedClass> configurations, List<String> occupied) {
        for (String name : occupied) {
            if (!configurations.containsKey(name)) {
                throw new ConfigurationException(
                        "The heap of memtable configuration '" + name + "' holds rows, but cassandra.yaml has no such"
                                + " configuration with class_name " + Overlay.MEMTABLE_CLASS
                                + ". Put it back; to do without it, first ALTER its tables to another memtable.",
                        false);
            }
        }
        Map<Path, HeapSettings> byDirectory = new LinkedHashMap<>();
        configurations.forEach((name, definition) -> {
            HeapSettings settings = new HeapSettings(name, definition.parameters);
            if (name.equals("default")) {
                throw settings.refusal(
                        "the default memtable is also that of the system keyspaces, which cannot be on pmem. Give the"
                                + " configuration another name, and create tables WITH memtable = 'that name'.");
            }
            HeapSettings rival = byDirectory.put(settings.directory, settings);
            if (rival != null) {
                throw settings.refusal(
                        "'" + rival.name + "' has the same directory, " + settings.directory + ". Give each its own.");
            }
        });
        return List.copyOf(byDirectory.values());
    }

    private void shutDownWithNode() {
        Runnable shutDown = () -> Throwables.maybeFail(
                Throwables.perform(null, heaps.values().stream().map(heap -> heap::shutDown)));
        StorageService.instance.addPostShutdownHook(shutDown);
        // A start that fails later never drains, and would leave the heaps looking crashed.
        Runtime.getRuntime()
                .addShutdownHook(new Thread(
                        () -> {
                            if (!StorageService.instance.isDaemonSetupCompleted()
                                    && !StorageService.instance.isInitialized()) {
                                shutDown.run();
                            }
                        },
                        "PmemShutdown"));
    }

    @Override
    public Memtable createMemtable(
            ColumnFamilyStore table, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound) {
        TableMetadata metadata = table.metadata();
        Generation recovered = metadata.isIndex() ? null : claim(table);
        if (recovered != null) {
            return heapOf(recovered).memtable(table, recovered, lowerBound);
        }
        if (Residency.isPossible(metadata)) {
            OpenHeap heap = requireNonNull(heaps.get(metadata.params.memtable.configurationKey()));
            return heap.memtable(table, heap.store.newGeneration(table.metadata::get), lowerBound);
        }
        if (Residency.isAskedFor(metadata) && !metadata.isIndex()) {
            String warning = metadata + " is kept in SSTables and not in the pmem heap: "
                    + Residency.obstacle(metadata).orElseThrow() + ".";
            NoSpamLogger.log(LOG, NoSpamLogger.Level.WARN, 1, TimeUnit.DAYS, warning);
            ClientWarn.instance.warn(warning);
        }
        return (factory instanceof ResidentMemtable.Factory ? MemtableParams.DEFAULT.factory() : factory)
                .create(lowerBound, table.metadata, table);
    }

    private @Nullable Generation claim(ColumnFamilyStore table) {
        Queue<Generation> waiting = unclaimed.get(table.metadata.id);
        for (Generation generation = waiting == null ? null : waiting.poll();
                generation != null;
                generation = requireNonNull(waiting).poll()) {
            generation.follow(table.metadata::get);
            if (table.metadata().indexes.isEmpty()) {
                return generation;
            }
            // An index that finds no SSTable to build from would declare itself complete, so these cannot wait for a
            // spill.
            LOG.info(
                    "Moving the rows of {} to an SSTable, as an index was being created when the node stopped",
                    table.metadata());
            SSTableExport.write(
                    generation,
                    table.newSSTableDescriptor(table.getDirectories().getDirectoryForNewSSTables()));
            generation.retire();
            generation.discard();
        }
        return null;
    }

    private OpenHeap heapOf(Generation generation) {
        return heaps.values().stream()
                .filter(heap -> heap.store.equals(generation.store()))
                .findAny()
                .orElseThrow();
    }

    @Override
    public void tablesOpened() {
        ColumnFamilyStore.all().forEach(this::resumeSpills);
        unclaimed.values().forEach(orphans -> orphans.forEach(Generation::markOrphan));
        unclaimed.clear();
        Orphans.exportInBackground(
                heaps.values().stream()
                        .flatMap(heap -> heap.store.generations().stream())
                        .filter(Generation::isOrphan)
                        .collect(Collectors.toList()),
                dataDirectories());
        heaps.values().forEach(OpenHeap::startMaintenance);
        VirtualKeyspaceRegistry.instance.register(new SystemPmem(heaps.values()));
    }

    /** Each switch brings the table's next generation into view and spills the one before, just as before the crash. */
    @SuppressWarnings("FutureReturnValueIgnored") // The callback reports a failure.
    private void resumeSpills(ColumnFamilyStore table) {
        Queue<Generation> waiting = unclaimed.getOrDefault(table.metadata.id, new ArrayDeque<>());
        while (table.getCurrentMemtable() instanceof HeapMemtable
                && (!waiting.isEmpty() || !((HeapMemtable) table.getCurrentMemtable()).isInPlace())) {
            table.switchMemtable(ColumnFamilyStore.FlushReason.STARTUP)
                    .addCallback(
                            position -> {},
                            failure ->
                                    LOG.error("Cannot spill {}; its rows stay in the heap", table.metadata(), failure));
        }
    }

    @Override
    public boolean owns(Path file) {
        return HeapRecords.isMarker(file);
    }
}
