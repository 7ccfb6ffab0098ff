package io.cassandrapmem.node.operations;

import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.overlay.Capture;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.streaming.OutgoingStream;
import org.apache.cassandra.utils.TimeUUID;
import org.jspecify.annotations.Nullable;

/**
 * The generations that a table had when the capture began. Until the capture is closed, the table's gate stays paused
 * and each of these generations is held, so that its rows stay readable even if it is spilled or truncated.
 *
 * <p>Not thread-safe: one thread at a time uses a capture.
 */
final class HeapCapture implements Capture {
    private final PmemTable table;
    private final Pause pause;
    private final List<HeapMemtable> held = new ArrayList<>();
    /** Whether the table had any generation, including a generation that could no longer be held. */
    private boolean hadGenerations;

    private HeapCapture(PmemTable table) {
        this.table = table;
        this.pause = table.gate.pause();
    }

    static HeapCapture of(PmemTable table) {
        HeapCapture capture = new HeapCapture(table);
        try {
            capture.hold();
            return capture;
        } catch (RuntimeException | Error e) {
            capture.close();
            throw e;
        }
    }

    private void hold() {
        ColumnFamilyStore cfs = table.cfs();
        if (table.writable().isPresent()
                && !Iterables.all(cfs.getTracker().getView().getAllMemtables(), HeapMemtable.class::isInstance)) {
            // Just after an ALTER has moved the table into a heap, Cassandra's own memtable may still have rows that
            // are in neither the heap nor an SSTable.
            cfs.forceBlockingFlush(ColumnFamilyStore.FlushReason.INTERNALLY_FORCED);
        }
        List<HeapMemtable> memtables = table.memtables();
        hadGenerations = !memtables.isEmpty();
        // A generation that can no longer be held has been spilled. The caller selects the SSTables after this capture,
        // and finds the generation's rows there.
        memtables.stream().filter(memtable -> memtable.generation().hold()).forEach(held::add);
        if (hadGenerations) {
            // Wait for the writes in progress, as the flush that this capture replaces would have done.
            Keyspace.writeOrder.awaitNewBarrier();
        }
    }

    List<HeapMemtable> memtables() {
        return List.copyOf(held);
    }

    @Override
    public boolean isEmpty() {
        return !hadGenerations;
    }

    @Override
    public List<ISSTableScanner> scanners(Collection<Range<Token>> ranges, Scope scope) {
        return held.stream()
                .map(memtable -> new HeapScanner(memtable.generation(), ranges, scope))
                .collect(Collectors.toList());
    }

    @Override
    public List<OutgoingStream> streams(
            List<Range<Token>> ranges, Scope scope, @Nullable TimeUUID pendingRepair, boolean besideSSTables) {
        // A tombstone in one generation can shadow a row in another generation, just as it can shadow a row in an
        // SSTable. So a second generation needs the same protection from purging.
        boolean besideOthers = besideSSTables || held.size() > 1;
        List<OutgoingStream> pieces = new ArrayList<>();
        try {
            held.forEach(
                    memtable -> pieces.addAll(StreamPiece.plan(memtable, ranges, scope, pendingRepair, besideOthers)));
            return pieces;
        } catch (RuntimeException | Error e) {
            // The pieces of an earlier generation hold that generation and pause the gate until they are finished.
            pieces.forEach(OutgoingStream::finish);
            throw e;
        }
    }

    @Override
    public Iterator<DecoratedKey> withKeys(Range<Token> range, Iterator<DecoratedKey> ofSSTables) {
        List<Iterator<DecoratedKey>> sources = Lists.newArrayList(List.of(ofSSTables));
        held.forEach(memtable -> sources.add(Iterators.transform(
                memtable.generation().scan(KeyRange.of(List.of(range))), StoredPartition::partitionKey)));
        return Iterators.mergeSorted(sources, Comparator.naturalOrder());
    }

    @Override
    public void close() {
        pause.close();
        held.forEach(memtable -> memtable.generation().release());
        held.clear();
    }
}
