package io.cassandrapmem.operations;

import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.util.concurrent.RateLimiter;
import io.cassandrapmem.index.LegacyIndex;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.overlay.Capture;
import io.cassandrapmem.overlay.Capture.Scope;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.partition.KeyRange;
import io.cassandrapmem.partition.StoredPartition;
import io.cassandrapmem.store.Generation;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.utils.TimeUUID;
import org.apache.cassandra.utils.concurrent.Refs;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The generations that a table had when its gate was paused, each held against being discarded. */
final class HeapCapture implements Capture {
    private static final Logger LOG = LoggerFactory.getLogger(HeapCapture.class);

    private final ColumnFamilyStore table;
    private final Pause pause;
    private final List<Generation> generations = new ArrayList<>();
    private final boolean resident;

    HeapCapture(ColumnFamilyStore table, Pause pause) {
        this.table = table;
        this.pause = pause;
        if (table.getCurrentMemtable() instanceof HeapMemtable
                && !Iterables.all(table.getTracker().getView().getAllMemtables(), HeapMemtable.class::isInstance)) {
            // Just after an ALTER, the rows of the last stock memtable are neither in the heap nor in an SSTable.
            table.forceBlockingFlush(ColumnFamilyStore.FlushReason.USER_FORCED);
        }
        List<HeapMemtable> memtables = HeapMemtable.of(table);
        this.resident = !memtables.isEmpty();
        // One that cannot be held has been spilled, to SSTables that the caller has yet to select.
        memtables.stream()
                .map(HeapMemtable::generation)
                .filter(Generation::hold)
                .forEach(generations::add);
        if (resident) {
            // What a flush would have waited for.
            Keyspace.writeOrder.awaitNewBarrier();
        }
    }

    @Override
    public boolean isEmpty() {
        return !resident;
    }

    @Override
    public List<ISSTableScanner> scanners(Collection<Range<Token>> ranges, Scope scope) {
        return generations.stream()
                .map(generation -> new HeapScanner(generation, ranges, scope, ColumnFilter.all(table.metadata())))
                .collect(Collectors.toList());
    }

    @Override
    public Refs<SSTableReader> export(Collection<Range<Token>> ranges, Scope scope, @Nullable TimeUUID pendingRepair) {
        Refs<SSTableReader> exported = new Refs<>();
        try {
            for (Generation generation : generations) {
                // Fixed now, as the SSTable's header is: a column may be added while this runs.
                RegularAndStaticColumns columns = StoredPartition.columnsOf(table.metadata());
                HeapScanner scanner = new HeapScanner(generation, ranges, scope, ColumnFilter.selection(columns));
                exported.addAll(new TemporarySSTable(table, columns, generation.stats(), pendingRepair)
                        .write(scanner, scanner.estimate));
            }
            return exported;
        } catch (RuntimeException | Error e) {
            exported.release();
            throw e;
        }
    }

    @Override
    public List<SSTableReader> snapshot(String name, @Nullable RateLimiter links) {
        if (table.keyspace.getIfExists(table.metadata.id) == null
                && !HeapMemtable.of(table).stream().allMatch(HeapMemtable::hasDiskToSpill)) {
            // A DROP cannot fail at this point without leaving the schema half changed.
            LOG.error(
                    "The data directories have no room for the snapshot of the dropped table {}. Its rows stay in the heap until a start finds room for it.",
                    table.metadata());
            generations.forEach(Generation::markOrphan);
            return List.of();
        }
        Token lowest = table.getPartitioner().getMinimumToken();
        try (Refs<SSTableReader> exported = export(List.of(new Range<>(lowest, lowest)), Scope.ALL, null)) {
            for (Generation generation : generations) {
                for (LegacyIndex index : LegacyIndex.completeIn(table, generation)) {
                    Estimates.Estimate estimate = new Estimates.Estimate();
                    estimate.partitions = generation.indexes().count(index.definition);
                    exported.addAll(new TemporarySSTable(
                                    index.hiddenTable(), RegularAndStaticColumns.NONE, EncodingStats.NO_STATS, null)
                            .write(index.partitions(generation), estimate));
                }
            }
            for (SSTableReader sstable : exported) {
                sstable.createLinks(
                        Directories.getSnapshotDirectory(sstable.descriptor, name)
                                .path(),
                        links);
            }
            return List.copyOf(exported);
        }
    }

    @Override
    public Iterator<DecoratedKey> withKeys(Range<Token> range, Iterator<DecoratedKey> ofSSTables) {
        List<Iterator<DecoratedKey>> sources = Lists.newArrayList(List.of(ofSSTables));
        generations.forEach(generation -> sources.add(
                Iterators.transform(generation.scan(KeyRange.of(List.of(range))), StoredPartition::partitionKey)));
        return Iterators.mergeSorted(sources, Comparator.naturalOrder());
    }

    @Override
    public void close() {
        pause.close();
        generations.forEach(Generation::release);
        generations.clear();
    }
}
