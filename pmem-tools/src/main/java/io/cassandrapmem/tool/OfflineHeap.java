package io.cassandrapmem.tool;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.llpl.PrivateMedium;
import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.storage.partition.Salvager;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.utils.AbstractIterator;
import org.apache.cassandra.utils.CloseableIterator;

/** A heap that no node has open, as recovery would leave it, and as far as it can be read. Its files do not change. */
public final class OfflineHeap implements AutoCloseable {
    final HeapPath path;
    final Findings findings;
    final Heap heap;
    final Store store;

    public OfflineHeap(String directory, Console console) {
        this(directory, console, false);
    }

    /** @param assumeExact as in {@link Heap#inspect} */
    OfflineHeap(String directory, Console console, boolean assumeExact) {
        DatabaseDescriptor.clientInitialization(false);
        path = new HeapPath(Arguments.path(directory));
        findings = new Findings(console);
        heap = Heap.inspect(
                path.isDevice() ? LlplMedium.open(path) : PrivateMedium.open(path, Heap::firstExtentOf, findings::add),
                findings::add,
                assumeExact);
        try {
            store = Store.inspect(heap, findings::add);
        } catch (RuntimeException e) {
            heap.close();
            throw e;
        }
    }

    /** False if damage was found, which may hide tables. */
    public boolean isWhole() {
        return findings.isEmpty();
    }

    /** Those that it holds, as {@code keyspace.table}. */
    public List<String> tables() {
        return store.generations().stream()
                .map(generation -> generation.description().name())
                .distinct()
                .collect(Collectors.toList());
    }

    /** Reads a generation's rows, with progress, and adds what it cannot read to the findings. */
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

    /** Zero if the counter is damaged, which is a finding. */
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
