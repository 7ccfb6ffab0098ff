package io.cassandrapmem.overlay;

import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.streaming.OutgoingStream;
import org.apache.cassandra.streaming.PreviewKind;
import org.apache.cassandra.utils.TimeUUID;
import org.jspecify.annotations.Nullable;

/**
 * Gives an operation that reads a table's SSTables access to the table's rows in the heap as well.
 *
 * <p>The operation must open the capture before it selects the SSTables. The capture then has every row that the
 * selected SSTables lack. Until the capture is closed, the operation misses no row that moves between the heap and an
 * SSTable, and the engine purges no tombstone of the table.
 *
 * <p>Not thread-safe: one thread at a time may use a capture. The default methods describe a table that has no rows in
 * a heap.
 */
public interface Capture extends AutoCloseable {
    Capture NONE = new Capture() {};

    /**
     * Which of the heap's partitions a repair wants. A partition in the heap is either wholly repaired or wholly
     * unrepaired.
     */
    enum Scope {
        ALL,
        UNREPAIRED,
        REPAIRED;

        public static Scope of(PreviewKind preview, boolean incremental) {
            if (preview == PreviewKind.REPAIRED) {
                return REPAIRED;
            }
            return preview == PreviewKind.UNREPAIRED || (incremental && !preview.isPreview()) ? UNREPAIRED : ALL;
        }
    }

    /**
     * Returns true if the table had no resident memtable when the capture was opened. Called from the constructor of
     * {@code CassandraValidationIterator}, on a validation thread.
     */
    default boolean isEmpty() {
        return true;
    }

    /**
     * Returns a scanner for each captured generation, to be merged with the scanners of the SSTables. Called from the
     * constructor of {@code CassandraValidationIterator}, on a validation thread.
     */
    default List<ISSTableScanner> scanners(Collection<Range<Token>> ranges, Scope scope) {
        return List.of();
    }

    /**
     * Plans the streams that send the heap's rows in the given ranges. A stream writes nothing until it is sent, which
     * may be after the capture is closed. Called from {@code CassandraStreamManager.createOutgoingStreams}, on the
     * thread that opened the capture.
     *
     * @param pendingRepair the id of the incremental repair session that the streams belong to, or null if there is
     *     none
     * @param besideSSTables whether the session also sends SSTables of the table
     */
    default List<OutgoingStream> streams(
            List<Range<Token>> ranges, Scope scope, @Nullable TimeUUID pendingRepair, boolean besideSSTables) {
        return List.of();
    }

    /**
     * Merges the heap's partition keys in a range with the keys of the SSTables, in order. A key that is in several
     * sources is returned once for each. Called from {@code ViewBuilderTask.call}, on a view build thread.
     */
    default Iterator<DecoratedKey> withKeys(Range<Token> range, Iterator<DecoratedKey> ofSSTables) {
        return ofSSTables;
    }

    @Override
    default void close() {}
}
