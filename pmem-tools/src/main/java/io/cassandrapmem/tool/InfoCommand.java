package io.cassandrapmem.tool;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.storage.store.Generation;
import java.nio.file.Path;
import java.util.function.Supplier;
import org.apache.cassandra.tools.nodetool.formatter.TableBuilder;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/** Describes a heap and its tables from their counters, without reading a row. */
@Command(name = "info", description = "Describes a stopped node's heap and its tables.")
final class InfoCommand implements Action {
    @Parameters(index = "0", paramLabel = "HEAP_DIR", description = PmemTool.HEAP_DIR_HELP)
    Path directory;

    @Override
    public void run(Console console) {
        try (OfflineHeap offline = new OfflineHeap(directory, console)) {
            Heap heap = offline.heap;
            console.print("Heap     " + offline.path);
            console.print("Identity " + orUnknown(offline, heap::identity));
            console.print("State    "
                    + orUnknown(offline, () -> heap.isClosedCleanly() ? "closed cleanly" : "left open by its node"));
            if (!offline.path.isDevice() && offline.findings.isEmpty()) {
                console.print("Segments " + offline.path.segments().size() + ", taking "
                        + Sizes.format(offline.path.sizeBytes()));
            }
            console.print("Shards   " + heap.shardCount());
            console.print("Used     " + orUnknown(offline, () -> Sizes.format(heap.usedBytes())));
            console.print("");
            TableBuilder generations = new TableBuilder("  ");
            generations.add("Partitions", "Used", "Generation", "Table");
            for (Generation generation : offline.store.generations()) {
                generations.add(
                        Long.toString(offline.count(generation, Generation::partitionCount)),
                        Sizes.format(offline.count(generation, Generation::sizeBytes)),
                        Long.toString(generation.number()),
                        generation.description().name()
                                + (generation.isSole() ? "" : " (" + generation.role() + ")")
                                + (generation.isOrphan() ? " (no longer exists)" : ""));
            }
            console.print(generations);
            if (!offline.findings.isEmpty()) {
                throw new Refusal("the heap in " + offline.path + " is not whole. `pmemtool check` lists all damage.");
            }
        }
    }

    private static String orUnknown(OfflineHeap offline, Supplier<String> fact) {
        try {
            return fact.get();
        } catch (HeapDamagedException e) {
            offline.findings.add(e);
            return "unknown";
        }
    }
}
