package io.cassandrapmem.tool;

import com.google.common.base.Throwables;
import com.google.common.io.MoreFiles;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.storage.partition.Salvager;
import io.cassandrapmem.storage.sstable.SSTableExport;
import io.cassandrapmem.storage.store.Generation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.io.FSError;
import org.apache.cassandra.io.sstable.format.big.BigFormat;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.CloseableIterator;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Writes what can be read of a heap as SSTables, in folders that sstableloader and nodetool import take as they are. */
@Command(
        name = "export",
        description = {
            "Writes the rows of a stopped node's heap as SSTables, also if the heap is damaged.",
            "If a part is unreadable, the command lists that part, and exits with 1."
        })
final class ExportCommand implements Action {
    /** The SSTable version that a 5.0 node reads in every storage_compatibility_mode. */
    private static final String CASSANDRA_4 = "nb";

    private static final String CASSANDRA_5 = "oa";

    private static final String UNVERIFIED = "--unverified";

    @Parameters(index = "0", paramLabel = "HEAP_DIR", description = PmemTool.HEAP_DIR_HELP)
    Path directory;

    @Parameters(
            index = "1",
            paramLabel = "OUT_DIR",
            description = "A new directory. Each table's SSTables and schema.cql go to OUT_DIR/KEYSPACE/TABLE.")
    Path out;

    @Option(
            names = "--cassandra-5",
            description = "Uses the SSTable format of storage_compatibility_mode NONE, which expiry after 2038 needs.")
    boolean cassandra5;

    @Option(
            names = UNVERIFIED,
            description = "If a crash has cost the journal too, also exports partitions that may have been deleted.")
    boolean unverified;

    @Override
    public void run(Console console) throws IOException {
        String version = cassandra5 ? CASSANDRA_5 : CASSANDRA_4;
        try (OfflineHeap offline = new OfflineHeap(directory, console, unverified)) {
            requireUnused(out, offline.path);
            Files.createDirectories(out);
            for (Generation generation : offline.store.soleGenerations()) {
                export(offline, generation, out, version, console);
            }
            if (!offline.findings.isEmpty()) {
                exportStrays(offline, out, version, console);
                throw new Refusal("the export in " + out + " holds what was readable, but is incomplete: see the "
                        + offline.findings + " above.");
            }
            console.print(
                    offline.store.soleGenerations().equals(offline.store.generations())
                            ? "All of the heap in " + offline.path + " is in " + out + "."
                            : "The tables with a disk copy were left out, because their rows are in the node's SSTables and"
                                    + " commit log. The rest of the heap in " + offline.path + " is in " + out + ".");
        }
    }

    /** Refuses a directory that has files: the SSTables of an earlier export could hold rows that have since been deleted. */
    private static void requireUnused(Path out, HeapPath heap) throws IOException {
        if (out.startsWith(heap.path())) {
            throw new Refusal(out + " lies inside the heap's directory. Name a directory elsewhere.");
        }
        if (Files.exists(out)
                && !(Files.isDirectory(out) && MoreFiles.listFiles(out).isEmpty())) {
            throw new Refusal(out + " exists and is not an empty directory. Name a new one.");
        }
    }

    private static void export(OfflineHeap offline, Generation generation, Path out, String version, Console console)
            throws IOException {
        Path folder = Files.createDirectories(folderOf(generation, out));
        // Generations come oldest first, so the file ends up with the table's newest schema.
        Files.writeString(
                folder.resolve("schema.cql"),
                generation.description().cql(),
                StandardOpenOption.CREATE,
                StandardOpenOption.TRUNCATE_EXISTING,
                StandardOpenOption.SYNC);
        TableMetadata table = generation.format().metadata();
        long expected = offline.count(generation, Generation::partitionCount);
        long written = write(
                generation,
                offline.salvage(generation, console.progress("Exporting " + table, expected)),
                expected,
                folder,
                version);
        console.print("Wrote " + written + " partitions of " + table + " to " + folder);
    }

    private static void exportStrays(OfflineHeap offline, Path out, String version, Console console) {
        if (!offline.heap.isAllocationExact()) {
            console.print(
                    "Partitions that no tree leads to are left out: the heap's last commits cannot be replayed, so such a"
                            + " partition may be a deleted or an overwritten one. To have them at that risk, export again with "
                            + UNVERIFIED + ".");
            return;
        }
        console.print("Searching all blocks for partitions that no tree leads to.");
        new StrayPartitions(offline.store, Runtime.getRuntime().maxMemory() / 4, (generation, strays) -> {
                    TableMetadata table = generation.format().metadata();
                    Path folder = folderOf(generation, out);
                    Salvager partitions = new Salvager(generation, strays, offline.findings.of(table));
                    long written = write(generation, partitions, strays.size(), folder, version);
                    console.print("Wrote " + written + " more partitions of " + table + " to " + folder);
                })
                .sweep(offline.findings);
    }

    private static Path folderOf(Generation generation, Path out) {
        TableMetadata table = generation.format().metadata();
        // The generation of a dropped table gets its own folder, because a new table may have the same name.
        Path root = generation.isOrphan() ? out.resolve("orphan-" + generation.number()) : out;
        return root.resolve(table.keyspace).resolve(table.name);
    }

    /** Writes one SSTable, closes {@code partitions}, and returns the number of partitions written. */
    private static long write(
            Generation generation,
            CloseableIterator<UnfilteredRowIterator> partitions,
            long expected,
            Path folder,
            String version) {
        try (partitions) {
            return SSTableExport.write(
                    generation,
                    partitions,
                    expected,
                    SSTableExport.descriptorIn(
                            folder,
                            generation.format().metadata(),
                            BigFormat.getInstance().getVersion(version)));
        } catch (FSError e) {
            throw new Refusal(
                    "cannot write to " + folder + ": "
                            + Throwables.getRootCause(e).getMessage()
                            + ". The export is incomplete; make it again in a new directory.",
                    e);
        }
    }
}
