package io.cassandrapmem.node.operations;

import static java.util.Objects.requireNonNull;

import com.google.common.primitives.Ints;
import com.google.common.primitives.Longs;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.overlay.Capture;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.store.Generation;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.streaming.CassandraOutgoingFile;
import org.apache.cassandra.db.streaming.CassandraStreamHeader;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.FSReadError;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.ActiveRepairService;
import org.apache.cassandra.streaming.OutgoingStream;
import org.apache.cassandra.streaming.StreamSession;
import org.apache.cassandra.streaming.StreamingDataOutputPlus;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.TimeUUID;
import org.jspecify.annotations.Nullable;

/**
 * One of the SSTables in which a stream sends a generation. A piece is written when the session is ready to send it, on
 * the session's own thread, and is deleted once it has been sent. So a stream needs disk space only for the pieces in
 * flight.
 *
 * <p>The receiver must be told the number of SSTables in advance, so that number comes from an estimate. Each piece
 * takes the partitions that follow the previous piece's, the last piece takes all remaining partitions, and a piece for
 * which no partition remains is sent empty.
 *
 * <p>Immutable. The state that the pieces share is in their {@link StreamSource}.
 */
final class StreamPiece implements OutgoingStream {
    private static final long SMALLEST_BYTES = 1 << 20;
    private static final long LARGEST_BYTES = 256 << 20;
    /**
     * The pieces in flight are sized to take at most the disks' spare room divided by this number. Cassandra allows one
     * piece in flight for each core.
     */
    private static final int DISK_ROOM_DIVISOR = 2;

    private static final long RETRY_TIMEOUT_NANOS = TimeUnit.MINUTES.toNanos(1);

    private final StreamSource source;
    private final PmemTable table;
    private final @Nullable TimeUUID pendingRepair;
    private final long sizeBytes;

    private StreamPiece(StreamSource source, PmemTable table, @Nullable TimeUUID pendingRepair, long sizeBytes) {
        this.source = source;
        this.table = table;
        this.pendingRepair = pendingRepair;
        this.sizeBytes = sizeBytes;
    }

    /**
     * Plans the pieces that send some ranges of a generation. Reads only a sample of keys, and writes nothing. The
     * caller holds the generation.
     *
     * @param pendingRepair the incremental repair session that the stream belongs to, or null if there is none
     * @param besideSSTables whether the session also sends SSTables, or another generation, of the table
     */
    static List<OutgoingStream> plan(
            HeapMemtable memtable,
            List<Range<Token>> ranges,
            Capture.Scope scope,
            @Nullable TimeUUID pendingRepair,
            boolean besideSSTables) {
        if (!mayHaveRows(memtable.generation(), ranges)) {
            return List.of();
        }
        PmemTable table = memtable.table();
        Estimates.Estimate estimate = new Estimates(List.of(memtable.generation())).of(ranges);
        long roomBytes = table.node.disks.roomBytes(table.writableFolders());
        long maxPieceBytes = Longs.constrainToRange(
                roomBytes / DISK_ROOM_DIVISOR / FBUtilities.getAvailableProcessors(), SMALLEST_BYTES, LARGEST_BYTES);
        int pieces = Ints.checkedCast(1 + estimate.bytes / maxPieceBytes);
        StreamSource source =
                new StreamSource(memtable, ranges, scope, besideSSTables, pieces, 1 + estimate.partitions / pieces);
        return Stream.generate(() -> new StreamPiece(source, table, pendingRepair, 1 + estimate.bytes / pieces))
                .limit(pieces)
                .collect(Collectors.toList());
    }

    private static boolean mayHaveRows(Generation generation, List<Range<Token>> ranges) {
        try {
            return generation.scan(KeyRange.of(ranges)).hasNext();
        } catch (HeapDamagedException damage) {
            // Writing the piece will hit the same damage, and fail the session.
            return true;
        }
    }

    @Override
    public void write(StreamSession session, StreamingDataOutputPlus out, int version) throws IOException {
        StreamSource.Written written = export(session);
        try (written) {
            if (written.sstable == null) {
                sendEmptyPiece(out, version);
            } else {
                send(written.sstable, session, out, version);
            }
        } catch (FSReadError e) {
            // Part of the piece may have been sent already, so the session must fail. Throw an IOException, because an
            // FSReadError would also trigger disk_failure_policy.
            throw new IOException("Cannot read " + e.path + ": " + e.getMessage());
        }
    }

    /**
     * Writes the piece, retrying after a failure for up to {@link #RETRY_TIMEOUT_NANOS}. A disk may be full only
     * briefly, and failing the session would discard all that the session has sent. Damage and cancellation are not
     * retried.
     */
    private StreamSource.Written export(StreamSession session) {
        Job job = table.node.jobs.create(Job.Kind.EXPORT, table);
        AtomicReference<StreamSource.Written> written = new AtomicReference<>();
        long deadline = System.nanoTime() + RETRY_TIMEOUT_NANOS;
        try {
            while (!job.attempt(() -> written.set(
                    source.writeNext(sizeBytes, () -> session.state().isFinalState())))) {
                if (job.problem().isEmpty()
                        || job.hasMetDamage()
                        || session.state().isFinalState()
                        || System.nanoTime() - deadline > 0) {
                    throw job.failure();
                }
                LockSupport.parkNanos(job.pauseNanos());
            }
            return requireNonNull(written.get());
        } finally {
            job.end();
        }
    }

    private static void send(SSTableReader sstable, StreamSession session, StreamingDataOutputPlus out, int version)
            throws IOException {
        List<SSTableReader.PartitionPositionBounds> whole =
                List.of(new SSTableReader.PartitionPositionBounds(0, sstable.uncompressedLength()));
        new CassandraOutgoingFile(
                session.getStreamOperation(), sstable.selfRef(), whole, List.of(), sstable.estimatedKeys()) {
            /**
             * Entire-SSTable streaming counts each component as a file, but the receiver expects one file for each
             * piece.
             */
            @Override
            public boolean computeShouldStreamEntireSSTables() {
                return false;
            }
        }.write(session, out, version);
    }

    private void sendEmptyPiece(StreamingDataOutputPlus out, int version) throws IOException {
        CassandraStreamHeader header = CassandraStreamHeader.builder()
                .withSSTableVersion(
                        DatabaseDescriptor.getSelectedSSTableFormat().getLatestVersion())
                .withSections(List.of())
                .withSerializationHeader(source.emptyHeader().toComponent())
                .withTableId(table.id)
                .build();
        CassandraStreamHeader.serializer.serialize(header, out, version);
        out.flush();
    }

    @Override
    public void finish() {
        source.pieceFinished();
    }

    @Override
    public long getRepairedAt() {
        return ActiveRepairService.UNREPAIRED_SSTABLE;
    }

    @Override
    public @Nullable TimeUUID getPendingRepair() {
        return pendingRepair;
    }

    @Override
    public String getName() {
        return "rows of " + table + " in its heap";
    }

    @Override
    public long getEstimatedSize() {
        return sizeBytes;
    }

    @Override
    public TableId getTableId() {
        return table.id;
    }

    @Override
    public int getNumFiles() {
        return 1;
    }
}
