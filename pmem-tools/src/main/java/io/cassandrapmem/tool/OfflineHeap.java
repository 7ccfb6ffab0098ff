package io.cassandrapmem.tool;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.host.OpenFiles;
import io.cassandrapmem.storage.partition.Salvager;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.utils.AbstractIterator;
import org.apache.cassandra.utils.CloseableIterator;

/**
 * A read-only view of a heap that no node has open. Recovery runs in this process's memory, so the heap's files do not
 * change. Damage is added to {@link #findings}, and reading goes on where possible. Not thread-safe.
 */
public final class OfflineHeap implements AutoCloseable {
    final HeapPath path;
    final Findings findings;
    final Heap heap;
    final Store store;

    public OfflineHeap(Path directory, Console console) {
        this(directory, console, false);
    }

    /** @param assumeExact as in {@link Heap#inspect} */
    OfflineHeap(Path directory, Console console, boolean assumeExact) {
        DatabaseDescriptor.clientInitialization(false);
        path = new HeapPath(directory);
        findings = new Findings(console);
        heap = Heap.inspect(
                LlplMedium.openToInspect(path, Heap::firstExtentOf, findings::add), findings::add, assumeExact);
        try {
            store = Store.inspect(heap, findings::add);
        } catch (RuntimeException e) {
            heap.close();
            throw e;
        }
    }

    /** Refuses while any process has a file open under a node's data directories. */
    static void requireNoProcessIn(List<Path> dataDirectories) throws IOException {
        Optional<ProcessHandle> user = OpenFiles.processUsing(dataDirectories);
        if (user.isPresent()) {
            throw new Refusal(
                    "process " + user.get().pid() + " has files open in " + dataDirectories + ". Stop the node first.");
        }
    }

    /** Returns false if damage was found. {@link #tables} may then be incomplete. */
    public boolean isWhole() {
        return findings.isEmpty();
    }

    /** Returns the tables whose only copy of some rows is in the heap, as {@code keyspace.table}. */
    public List<String> tables() {
        return store.soleGenerations().stream()
                .map(generation -> generation.description().name())
                .distinct()
                .collect(Collectors.toList());
    }

    /** Reads a generation's rows, with progress, and adds each unreadable part to the findings. */
    CloseableIterator<UnfilteredRowIterator> salvage(Generation generation, LongConsumer progress) {
        Salvager.Losses losses = findings.of(generation.format().metadata());
        CloseableIterator<UnfilteredRowIterator> partitions = generation.salvage(losses);
        return new AbstractIterator<>() {
            @Override
            protected UnfilteredRowIterator computeNext() {
                progress.accept(1);
                return partitions.hasNext() ? partitions.next() : endOfData();
            }

            @Override
            public void close() {
                partitions.close();
            }
        };
    }

    /** Reads one of a generation's counters. If the counters are damaged, adds a finding and returns 0. */
    long count(Generation generation, ToLongFunction<Generation> counter) {
        try {
            generation.checkCounters();
            return counter.applyAsLong(generation);
        } catch (HeapDamagedException e) {
            findings.add(generation.format().metadata().toString(), e);
            return 0;
        }
    }

    @Override
    public void close() {
        heap.close();
    }
}
