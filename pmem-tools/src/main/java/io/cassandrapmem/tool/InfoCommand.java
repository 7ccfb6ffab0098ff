package io.cassandrapmem.tool;

import static org.apache.cassandra.io.util.FileUtils.stringifyFileSize;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.storage.store.Generation;
import java.util.Locale;
import java.util.function.Supplier;

/** Describes a heap and its tables from their counters, without reading a row. */
final class InfoCommand implements Subcommand {
    @Override
    public void run(Arguments arguments, Console console) {
        try (OfflineHeap offline =
                new OfflineHeap(arguments.takeOperands("HEAP_DIR").get(0), console)) {
            Heap heap = offline.heap;
            console.print("Heap     " + offline.path);
            console.print("Identity " + orUnknown(offline, heap::identity));
            console.print("State    "
                    + orUnknown(offline, () -> heap.isClosedCleanly() ? "closed cleanly" : "left open by its node"));
            if (!offline.path.isDevice() && offline.findings.isEmpty()) {
                console.print("Segments " + offline.path.segments().size() + ", taking "
                        + stringifyFileSize(offline.path.sizeBytes()));
            }
            console.print("Shards   " + heap.shardCount());
            console.print("Used     " + orUnknown(offline, () -> stringifyFileSize(heap.usedBytes())));
            console.print("");
            console.print(row("Partitions", "Used", "Generation", "Table"));
            for (Generation generation : offline.store.generations()) {
                console.print(row(
                        offline.count(generation, Generation::partitionCount),
                        stringifyFileSize(offline.count(generation, Generation::sizeBytes)),
                        generation.number(),
                        generation.description().name() + (generation.isOrphan() ? " (no longer exists)" : "")));
            }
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

    private static String row(Object partitions, Object used, Object generation, String table) {
        return String.format(Locale.ROOT, "%12s %11s %11s  %s", partitions, used, generation, table);
    }
}
