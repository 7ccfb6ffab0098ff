package io.cassandrapmem.node.operations;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Preconditions;
import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import io.cassandrapmem.node.disk.ExportPass;
import io.cassandrapmem.node.disk.SSTableDraft;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.overlay.Capture;
import io.cassandrapmem.overlay.Pause;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.SerializationHeader;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterators;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.utils.AbstractIterator;
import org.apache.cassandra.utils.concurrent.Refs;
import org.jspecify.annotations.Nullable;

/**
 * The partitions that a stream has yet to take from one generation. A stream may last for hours, so it does not keep the
 * generation's space from being freed: when a spill moves the rows, the source goes on with the spill's SSTables.
 *
 * <p>Pieces are written one at a time, under this object's monitor, which guards the position. {@link #rowsLock} guards where the
 * rows are, so that a spill never waits for a piece.
 */
final class StreamSource {
    private final HeapMemtable memtable;
    private final PmemTable table;
    private final Generation generation;
    private final Capture.Scope scope;
    private final long partitionsPerPiece;
    private final AtomicInteger unfinishedPieces;
    private final Pause pause;
    private final Runnable unfollow;
    private final Object rowsLock = new Object();

    private List<AbstractBounds<PartitionPosition>> remaining;
    private int unwrittenPieces;
    /** Null while the rows are in the generation, which is then held. Otherwise each has a reference. */
    private @Nullable Refs<SSTableReader> spilled;

    /** A piece on disk. */
    static final class Written implements AutoCloseable {
        /** Null if the piece has no partition. */
        final @Nullable SSTableReader sstable;

        private final SSTableDraft draft;

        private Written(@Nullable SSTableReader sstable, SSTableDraft draft) {
            this.sstable = sstable;
            this.draft = draft;
        }

        @Override
        public void close() {
            if (sstable != null) {
                sstable.selfRef().release();
            }
            draft.close();
        }
    }

    /**
     * @param besideSSTables whether the session also sends SSTables. An absorb and a purge could then remove a tombstone that
     *     one of them needs, so the table's gate stays paused.
     */
    StreamSource(
            HeapMemtable memtable,
            List<Range<Token>> ranges,
            Capture.Scope scope,
            boolean besideSSTables,
            int pieces,
            long partitionsPerPiece) {
        this.memtable = memtable;
        this.table = memtable.table();
        this.generation = memtable.generation();
        this.scope = scope;
        this.partitionsPerPiece = partitionsPerPiece;
        this.remaining =
                Range.normalize(ranges).stream().map(Range::makeRowRange).collect(Collectors.toList());
        this.unwrittenPieces = pieces;
        this.unfinishedPieces = new AtomicInteger(pieces);
        Preconditions.checkState(generation.hold(), "The caller holds the generation");
        this.pause = besideSSTables ? table.gate.pause() : Pause.NONE;
        this.unfollow = memtable.follow(this::moveTo);
    }

    /** Writes the next piece. If it throws, the same partitions are still to come. */
    synchronized Written writeNext(long bytes, BooleanSupplier isCancelled) {
        Path roomiest = Collections.max(
                table.writableFolders(),
                Comparator.comparingLong(folder -> table.node.disks.roomBytes(List.of(folder))));
        SSTableDraft draft = table.node.disks.draft(table, List.of(roomiest), bytes);
        try {
            DecoratedKey last = write(draft, unwrittenPieces == 1 ? Long.MAX_VALUE : bytes, isCancelled);
            SSTableReader sstable = draft.sstables().stream()
                    .findAny()
                    .map(written -> SSTableReader.openNoValidation(null, written, memtable.cfs().metadata))
                    .orElse(null);
            remaining = last == null ? List.of() : after(last);
            unwrittenPieces--;
            return new Written(sstable, draft);
        } catch (RuntimeException | Error e) {
            draft.close();
            throw e;
        }
    }

    SerializationHeader emptyHeader() {
        return SerializationHeader.makeWithoutStats(memtable.metadata());
    }

    /** Called once for each piece, whether it was sent or not. */
    void pieceFinished() {
        if (unfinishedPieces.decrementAndGet() == 0) {
            unfollow.run();
            pause.close();
            moveTo(List.of());
            synchronized (rowsLock) {
                requireNonNull(spilled).release();
            }
        }
    }

    private void moveTo(List<SSTableReader> sstables) {
        synchronized (rowsLock) {
            if (spilled != null) {
                return;
            }
            spilled = Refs.ref(sstables);
        }
        generation.release();
    }

    /** Returns the last key that it has taken, or null if no partition is left. */
    private @Nullable DecoratedKey write(SSTableDraft draft, long bytes, BooleanSupplier isCancelled) {
        Refs<SSTableReader> sstables;
        synchronized (rowsLock) {
            sstables = spilled == null && generation.hold() ? null : Refs.ref(requireNonNull(spilled));
        }
        if (sstables != null) {
            try (sstables;
                    UnfilteredPartitionIterator merged = scan(sstables);
                    ExportPass export = new ExportPass(generation, isCancelled)) {
                return write(draft, export, Iterators.transform(merged, export::measured), bytes);
            }
        }
        try (ExportPass export = new ExportPass(generation, isCancelled)) {
            Iterator<StoredPartition> stored = generation.scan(Lists.transform(remaining, KeyRange::of));
            return write(
                    draft,
                    export,
                    export.of(Iterators.filter(stored, partition -> HeapScanner.isIn(scope, partition))),
                    bytes);
        } finally {
            generation.release();
        }
    }

    private @Nullable DecoratedKey write(
            SSTableDraft draft, ExportPass export, Iterator<UnfilteredRowIterator> partitions, long bytes) {
        AtomicReference<DecoratedKey> last = new AtomicReference<>();
        Iterator<UnfilteredRowIterator> piece = new AbstractIterator<>() {
            @Override
            protected @Nullable UnfilteredRowIterator computeNext() {
                if (export.doneBytes() >= bytes || !partitions.hasNext()) {
                    return endOfData();
                }
                UnfilteredRowIterator next = partitions.next();
                last.set(next.partitionKey());
                return next;
            }
        };
        draft.write("", piece, key -> null, export.plainWriters(table.ledger.ids::nextForSnapshot, partitionsPerPiece));
        return last.get();
    }

    /** SSTables do not say which of their partitions were repaired, so all are sent. */
    private UnfilteredPartitionIterator scan(Collection<SSTableReader> sstables) {
        List<ISSTableScanner> scanners = sstables.stream()
                .map(sstable -> sstable.getScanner(remaining.iterator()))
                .collect(Collectors.toList());
        return scanners.isEmpty()
                ? EmptyIterators.unfilteredPartition(memtable.metadata())
                : UnfilteredPartitionIterators.merge(scanners, UnfilteredPartitionIterators.MergeListener.NOOP);
    }

    private List<AbstractBounds<PartitionPosition>> after(DecoratedKey key) {
        return remaining.stream()
                .filter(bounds -> bounds.right.isMinimum() || bounds.right.compareTo(key) > 0)
                .map(bounds ->
                        bounds.left.compareTo(key) < 0 ? new Range<PartitionPosition>(key, bounds.right) : bounds)
                .collect(Collectors.toList());
    }
}
