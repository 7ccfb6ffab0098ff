package io.cassandrapmem.node.lifecycle;

import com.google.common.collect.Maps;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.host.MemoryBudget;
import io.cassandrapmem.node.disk.CommitLogFiles;
import io.cassandrapmem.node.disk.SSTableDraft;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.node.table.HeapEligibility;
import io.cassandrapmem.node.table.PmemTables;
import io.cassandrapmem.overlay.Engine;
import io.cassandrapmem.overlay.Hooks;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.config.ParameterizedClass;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.OutputHandler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts the engine when the overlay asks for it: validates the configuration and opens the heaps, or refuses the
 * node's start. Runs on the startup thread, and has no state.
 */
public final class EngineStarter implements Engine.Provider {
    private static final Logger LOG = LoggerFactory.getLogger(EngineStarter.class);

    @Override
    public Engine start(Map<String, ParameterizedClass> configurations) {
        List<Path> dataDirectories = dataDirectories();
        List<HeapSettings> all = validate(pmemConfigurations(configurations), HeapRecords.occupied(dataDirectories));
        all.forEach(EngineStarter::requireCompleteArchive);
        PmemTables tables =
                new PmemTables(new Jobs(), dataDirectories, file -> HeapRecords.locate(file, dataDirectories));
        Map<String, OpenHeap> heaps = new ConcurrentSkipListMap<>();
        EarlyExit exit = EarlyExit.installHook(() -> OpenHeap.shutDownAll(heaps.values()));
        try {
            HeapRecords.tablesWithLedger(dataDirectories).forEach(tables::of);
            for (HeapSettings settings : all) {
                OpenHeap.open(settings, limitBytes(settings, all), tables, exit)
                        .ifPresent(heap -> heaps.put(settings.name, heap));
            }
            StartupRestores.markDeleted(tables);
            for (Path directory : heaps.isEmpty() ? List.<Path>of() : dataDirectories) {
                SSTableDraft.deleteLeftovers(directory);
            }
            PmemEngine engine = new PmemEngine(heaps, tables);
            shutDownWithNode(engine, exit);
            return engine;
        } catch (ConfigurationException | HeapException | IOException | UncheckedIOException e) {
            throw new ConfigurationException(e instanceof IOException ? e.toString() : e.getMessage(), false);
        } finally {
            exit.allow();
        }
    }

    /** Any heap with rows may hold some of the table's, because the table may be on its way out of that heap. */
    @Override
    public boolean verify(Map<String, ParameterizedClass> configurations, TableMetadata table, OutputHandler output) {
        List<String> occupied = HeapRecords.occupied(dataDirectories());
        boolean hasBeenInHeap = HeapEligibility.isAskedFor(table)
                || HeapRecords.tablesWithLedger(dataDirectories()).contains(table.id);
        return validate(pmemConfigurations(configurations), occupied).stream()
                .filter(settings -> hasBeenInHeap && occupied.contains(settings.name))
                .map(settings -> OfflineVerification.run(settings, table, output))
                .reduce(true, Boolean::logicalAnd);
    }

    private static List<Path> dataDirectories() {
        return Stream.of(DatabaseDescriptor.getAllDataFileLocations())
                .map(Path::of)
                .collect(Collectors.toList());
    }

    /**
     * Returns the memtable configurations that name this engine's class.
     *
     * @throws ConfigurationException if a class name looks like a misspelling of the engine's. Cassandra would start
     *     with such a name, and only later refuse the tables or serve them from SSTables.
     */
    static Map<String, ParameterizedClass> pmemConfigurations(Map<String, ParameterizedClass> configurations) {
        configurations.forEach((name, definition) -> {
            String given = String.valueOf(definition.class_name);
            if (given.matches("(?i).*(pmem|persistentmem).*")
                    && EngineStarter.class.getResource("/" + given.replace('.', '/') + ".class") == null) {
                throw new ConfigurationException(
                        "Memtable configuration '" + name + "': there is no class " + given + ". Did you mean "
                                + Hooks.MEMTABLE_CLASS + "?",
                        false);
            }
        });
        return Maps.filterValues(configurations, definition -> Hooks.MEMTABLE_CLASS.equals(definition.class_name));
    }

    /** Returns the size up to which a heap may grow. For a heap in memory, the host's memory budget may lower it. */
    private static long limitBytes(HeapSettings settings, List<HeapSettings> all) {
        Predicate<HeapSettings> inMemory = heap -> new HeapPath(heap.directory).isInMemory();
        if (!inMemory.test(settings)) {
            return settings.sizeBytes;
        }
        MemoryBudget budget = MemoryBudget.ofThisJvm();
        long limitBytes = budget.grant(
                settings.sizeBytes,
                all.stream().filter(inMemory).mapToLong(heap -> heap.sizeBytes).sum());
        if (limitBytes < settings.sizeBytes) {
            LOG.warn(
                    "The heap in {} lies in memory, and will be full at {} rather than at its size of {}: {}.",
                    settings.directory,
                    Sizes.format(limitBytes),
                    Sizes.format(settings.sizeBytes),
                    budget);
        }
        return limitBytes;
    }

    private static List<HeapSettings> validate(Map<String, ParameterizedClass> configurations, List<String> occupied) {
        for (String name : occupied) {
            if (!configurations.containsKey(name)) {
                throw new ConfigurationException(
                        "The heap of memtable configuration '" + name + "' holds rows, but cassandra.yaml has no such"
                                + " configuration with class_name " + Hooks.MEMTABLE_CLASS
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
            HeapSettings sameDirectory = byDirectory.put(settings.directory, settings);
            if (sameDirectory != null) {
                throw settings.refusal("'" + sameDirectory.name + "' has the same directory, " + settings.directory
                        + ". Give each its own.");
            }
        });
        return List.copyOf(byDirectory.values());
    }

    private static void requireCompleteArchive(HeapSettings settings) {
        if (!settings.commitLog && CommitLogFiles.areArchived()) {
            throw settings.refusal(
                    "commit log archiving is on (archive_command in " + CommitLogFiles.ARCHIVING
                            + "), and the archive would lack this heap's writes. Set `commit_log: true`, or turn archiving off.");
        }
    }

    private static void shutDownWithNode(PmemEngine engine, EarlyExit exit) {
        StorageService node = StorageService.instance;
        node.addPreShutdownHook(engine::beginDrain);
        node.addPostShutdownHook(engine::shutDown);
        exit.setShutDown(() -> {
            // Later in the start, Cassandra's own shutdown hook drains the node.
            if (!node.isDaemonSetupCompleted() && !node.isInitialized()) {
                engine.shutDown();
            }
        });
    }
}
