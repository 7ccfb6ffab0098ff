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
import javax.annotation.concurrent.GuardedBy;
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
 * The partitions of one generation that a stream has not written yet, shared by the stream's {@link StreamPiece}s. A
 * stream may last for hours, so it must not keep the generation's space from being freed: when a spill moves the rows,
 * the source releases the generation and continues from the spill's SSTables.
 *
 * <p>Until its last piece has finished, the source has either a hold on the generation or a reference to each of those
 * SSTables, so the rows stay readable. After a TRUNCATE or DROP the set of SSTables is empty.
 *
 * <p>Cassandra's streaming threads write the pieces one at a time under this object's monitor, which guards the
 * position in the ranges. {@link #rowsLock} guards the location of the rows, and may be taken inside the monitor. The
 * thread of a spill, TRUNCATE or DROP takes only {@code rowsLock}, so it never waits while a piece is written.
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

    /** The key ranges that no piece has covered yet, in order. */
    @GuardedBy("this")
    private List<AbstractBounds<PartitionPosition>> remainingRanges;

    @GuardedBy("this")
    private int unwrittenPieces;
    /**
     * Null while the rows are in the generation, which this source then holds. Afterwards, references to the SSTables
     * that have the rows.
     */
    @GuardedBy("rowsLock")
    private @Nullable Refs<SSTableReader> spilledSSTables;

    /** A piece that has been written to disk. Closing it deletes its files. */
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
     * The caller holds the generation.
     *
     * @param besideSSTables whether the session also sends SSTables, or another generation, of the table. An absorb
     *     followed by a purge could then remove a tombstone that shadows a row in that other data, so the table's gate
     *     stays paused until the last piece has finished.
     * @param partitionsPerPiece an estimate, for sizing each piece's SSTable writer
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
        this.remainingRanges =
                Range.normalize(ranges).stream().map(Range::makeRowRange).collect(Collectors.toList());
        this.unwrittenPieces = pieces;
        this.unfinishedPieces = new AtomicInteger(pieces);
        Preconditions.checkState(generation.hold(), "The caller holds the generation");
        this.pause = besideSSTables ? table.gate.pause() : Pause.NONE;
        this.unfollow = memtable.follow(this::switchToSSTables);
    }

    /**
     * Writes the next piece. If this throws, the position does not advance, so the next call writes the same
     * partitions.
     *
     * @param bytes the size after which the piece takes no further partition. The last piece takes all that remain.
     */
    synchronized Written writeNext(long bytes, BooleanSupplier isCancelled) {
        assert unwrittenPieces > 0 : "Every planned piece has been written";
        Path folderWithMostRoom = Collections.max(
                table.writableFolders(),
                Comparator.comparingLong(folder -> table.node.disks.roomBytes(List.of(folder))));
        SSTableDraft draft = table.node.disks.draft(table, List.of(folderWithMostRoom), bytes);
        try {
            DecoratedKey last = write(draft, unwrittenPieces == 1 ? Long.MAX_VALUE : bytes, isCancelled);
            SSTableReader sstable = draft.sstables().stream()
                    .findAny()
                    .map(written -> SSTableReader.openNoValidation(null, written, memtable.cfs().metadata))
                    .orElse(null);
            remainingRanges = last == null ? List.of() : rangesAfter(last);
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

    /**
     * Called once for each piece, whether or not the piece was sent. The last call releases all that the source holds.
     */
    void pieceFinished() {
        if (unfinishedPieces.decrementAndGet() == 0) {
            unfollow.run();
            pause.close();
            switchToSSTables(List.of());
            synchronized (rowsLock) {
                requireNonNull(spilledSSTables).release();
            }
        }
    }

    /**
     * Takes references to the SSTables that now have the rows, and releases the generation. Only the first call has an
     * effect.
     */
    private void switchToSSTables(List<SSTableReader> sstables) {
        synchronized (rowsLock) {
            if (spilledSSTables != null) {
                return;
            }
            spilledSSTables = Refs.ref(sstables);
        }
        generation.release();
    }

    /**
     * Writes partitions from wherever the rows are now. Returns the last key written, or null if no partition was left.
     */
    @GuardedBy("this")
    private @Nullable DecoratedKey write(SSTableDraft draft, long bytes, BooleanSupplier isCancelled) {
        Refs<SSTableReader> sstables;
        synchronized (rowsLock) {
            sstables = spilledSSTables == null && generation.hold() ? null : Refs.ref(requireNonNull(spilledSSTables));
        }
        if (sstables != null) {
            try (sstables;
                    UnfilteredPartitionIterator merged = scan(sstables);
                    ExportPass export = new ExportPass(generation, isCancelled)) {
                return write(draft, export, Iterators.transform(merged, export::measured), bytes);
            }
        }
        try (ExportPass export = new ExportPass(generation, isCancelled)) {
            Iterator<StoredPartition> stored = generation.scan(Lists.transform(remainingRanges, KeyRange::of));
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

    /**
     * Merges the remaining ranges of a spill's SSTables. The repair scope is ignored and all partitions are sent,
     * because the SSTables do not record which of their partitions were repaired.
     */
    @GuardedBy("this")
    private UnfilteredPartitionIterator scan(Collection<SSTableReader> sstables) {
        List<AbstractBounds<PartitionPosition>> ranges = remainingRanges;
        List<ISSTableScanner> scanners = sstables.stream()
                .map(sstable -> sstable.getScanner(ranges.iterator()))
                .collect(Collectors.toList());
        return scanners.isEmpty()
                ? EmptyIterators.unfilteredPartition(memtable.metadata())
                : UnfilteredPartitionIterators.merge(scanners, UnfilteredPartitionIterators.MergeListener.NOOP);
    }

    @GuardedBy("this")
    private List<AbstractBounds<PartitionPosition>> rangesAfter(DecoratedKey key) {
        return remainingRanges.stream()
                .filter(bounds -> bounds.right.isMinimum() || bounds.right.compareTo(key) > 0)
                .map(bounds ->
                        bounds.left.compareTo(key) < 0 ? new Range<PartitionPosition>(key, bounds.right) : bounds)
                .collect(Collectors.toList());
    }
}
