package io.cassandrapmem.tool;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.storage.store.Generation;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.LongConsumer;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.utils.CloseableIterator;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/** Verifies every allocated part of a heap: each row, each checksum, and the allocator's bitmaps against the trees. */
@Command(
        name = "check",
        description =
                "Reads every row and checksum of a stopped node's heap, and lists all damage. Exits with 1 if there is any.")
final class CheckCommand implements Action {
    @Parameters(index = "0", paramLabel = "HEAP_DIR", description = PmemTool.HEAP_DIR_HELP)
    Path directory;

    @Override
    public void run(Console console) {
        try (OfflineHeap offline = new OfflineHeap(directory, console)) {
            checkPoolMetadata(offline);
            long partitions = 0;
            for (Generation generation : offline.store.generations()) {
                partitions += decodeRows(offline, generation, console);
            }
            checkStructure(offline, console);
            if (!offline.findings.isEmpty()) {
                throw new Refusal("the heap in " + offline.path + " has " + offline.findings
                        + ". `pmemtool export` saves what is readable; `pmemtool reset` lets the node start empty.");
            }
            console.print("The heap in " + offline.path + " is sound: " + partitions + " partitions in "
                    + Sizes.format(offline.heap.usedBytes()) + ".");
        }
    }

    private static void checkPoolMetadata(OfflineHeap offline) {
        for (Path segment : offline.path.presentSegments().values()) {
            try {
                LlplMedium.verifyPoolMetadata(segment);
            } catch (HeapDamagedException e) {
                offline.findings.add(e);
            }
        }
    }

    /** Returns the number of partitions. */
    private static long decodeRows(OfflineHeap offline, Generation generation, Console console) {
        LongConsumer progress = console.progress(
                "Reading " + generation.description().name(), offline.count(generation, Generation::partitionCount));
        long count = 0;
        try (CloseableIterator<UnfilteredRowIterator> partitions = offline.salvage(generation, progress)) {
            for (; partitions.hasNext(); count++) {
                try (UnfilteredRowIterator rows = partitions.next()) {
                    rows.forEachRemaining(decoded -> {});
                }
            }
        }
        return count;
    }

    private static void checkStructure(OfflineHeap offline, Console console) {
        long usedBytes = 0;
        try {
            usedBytes = offline.heap.usedBytes();
        } catch (HeapDamagedException e) {
            offline.findings.add(e);
        }
        Check.run(
                offline.store.forest(),
                (tree, finding) -> Optional.ofNullable(tree)
                        .flatMap(offline.store::ownerOf)
                        .ifPresentOrElse(
                                owner -> offline.findings.add(
                                        owner.format().metadata().toString(), finding),
                                () -> offline.findings.add(finding)),
                console.progress("Checking the structure", usedBytes));
    }
}
