package io.cassandrapmem.node.lifecycle;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.util.function.Consumer;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.OutputHandler;

/** The heap's part of {@code sstableverify}: reads a table's rows in a stopped node's heap, and changes no file. */
final class OfflineVerification {
    private OfflineVerification() {}

    /** Returns false, after saying why, unless every row could be read. */
    static boolean run(HeapSettings settings, TableMetadata table, OutputHandler output) {
        HeapPath path = new HeapPath(settings.directory);
        Consumer<HeapException> fail = finding -> {
            throw finding;
        };
        try (Heap heap = Heap.inspect(LlplMedium.openToInspect(path, Heap::firstExtentOf, fail), fail)) {
            long partitions = Store.inspect(heap, fail).soleGenerations().stream()
                    .filter(generation -> generation.tableId().equals(table.id))
                    .mapToLong(OfflineVerification::verify)
                    .sum();
            output.output("Verified %d partitions of %s in the heap in %s", partitions, table, path);
            return true;
        } catch (HeapException | FormatException e) {
            output.warn("The rows of %s in the heap in %s are not verified. %s", table, path, e.getMessage());
            return false;
        }
    }

    private static long verify(Generation generation) {
        generation.verify(bytes -> {});
        return generation.partitionCount();
    }
}
