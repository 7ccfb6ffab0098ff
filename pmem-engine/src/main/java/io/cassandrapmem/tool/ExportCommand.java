package io.cassandrapmem.tool;

import com.google.common.base.Throwables;
import com.google.common.io.MoreFiles;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.sstable.SSTableExport;
import io.cassandrapmem.store.Generation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.io.FSError;
import org.apache.cassandra.io.sstable.format.big.BigFormat;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.CloseableIterator;

/** Writes what can be read of a heap as SSTables, in folders that sstableloader and nodetool import take as they are. */
final class ExportCommand implements Subcommand {
    /** The SSTable version that a 5.0 node reads in every storage_compatibility_mode. */
    private static final String CASSANDRA_4 = "nb";

    private static final String CASSANDRA_5 = "oa";

    @Override
    public void run(Arguments arguments, Console console) throws IOException {
        String version = arguments.takeFlag("--cassandra-5") ? CASSANDRA_5 : CASSANDRA_4;
        List<String> operands = arguments.takeOperands("HEAP_DIR", "OUT_DIR");
        Path out = Arguments.path(operands.get(1));
        try (OfflineHeap offline = new OfflineHeap(operands.get(0), console)) {
            requireUnused(out, offline.path);
            Files.createDirectories(out);
            for (Generation generation : offline.store.generations()) {
                export(offline, generation, out, version, console);
            }
            if (!offline.findings.isEmpty()) {
                throw new Refusal("the export in " + out + " holds what was readable, but is incomplete: see the "
                        + offline.findings + " above.");
            }
            console.print("All of the heap in " + offline.path + " is in " + out + ".");
        }
    }

    /** SSTables of an earlier export could hold rows that have since been deleted. */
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
        TableMetadata table = generation.format().metadata();
        // A table of the same name may exist again, and these rows are not its own.
        Path root = generation.isOrphan() ? out.resolve("orphan-" + generation.number()) : out;
        Path folder = Files.createDirectories(root.resolve(table.keyspace).resolve(table.name));
        // Generations come oldest first, so the newest schema stays.
        Files.writeString(
                folder.resolve("schema.cql"),
                generation.description().cql(),
                StandardOpenOption.CREATE,
                StandardOpenOption.TRUNCATE_EXISTING,
                StandardOpenOption.SYNC);
        long expected = offline.count(generation, Generation::partitionCount);
        try (CloseableIterator<UnfilteredRowIterator> partitions =
                offline.salvage(generation, console.progress("Exporting " + table, expected))) {
            long written = SSTableExport.write(
                    generation,
                    partitions,
                    expected,
                    SSTableExport.descriptorIn(
                            folder, table, BigFormat.getInstance().getVersion(version)));
            console.print("Wrote " + written + " partitions of " + table + " to " + folder);
        } catch (FSError e) {
            throw new Refusal(
                    "cannot write to " + folder + ": "
                            + Throwables.getRootCause(e).getMessage()
                            + ". The export is incomplete; make it again in a new directory.",
                    e);
        }
    }
}
