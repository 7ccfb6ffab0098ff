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

/** The generations that a table had when its gate was paused, each held against being discarded. One thread at a time uses it. */
final class HeapCapture implements Capture {
    private final PmemTable table;
    private final Pause pause;
    private final List<HeapMemtable> held = new ArrayList<>();
    private boolean resident;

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
            // Just after an ALTER, the rows of the last stock memtable are neither in the heap nor in an SSTable.
            cfs.forceBlockingFlush(ColumnFamilyStore.FlushReason.INTERNALLY_FORCED);
        }
        List<HeapMemtable> memtables = table.memtables();
        resident = !memtables.isEmpty();
        // One that cannot be held has been spilled, to SSTables that the caller has yet to select.
        memtables.stream().filter(memtable -> memtable.generation().hold()).forEach(held::add);
        if (resident) {
            // What a flush would have waited for.
            Keyspace.writeOrder.awaitNewBarrier();
        }
    }

    List<HeapMemtable> memtables() {
        return List.copyOf(held);
    }

    @Override
    public boolean isEmpty() {
        return !resident;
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
        // One generation can have the tombstones of another's rows, as it can of an SSTable's.
        boolean besideOthers = besideSSTables || held.size() > 1;
        return held.stream()
                .flatMap(memtable -> StreamPiece.plan(memtable, ranges, scope, pendingRepair, besideOthers).stream())
                .collect(Collectors.toList());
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
