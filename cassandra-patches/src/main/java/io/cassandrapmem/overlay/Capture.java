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
 * A table's rows in the heap, for an operation that also reads its SSTables. Opened before those are selected, it has every
 * row that they lack: until it is closed no row moves unseen from one tier to the other, and no tombstone goes.
 */
public interface Capture extends AutoCloseable {
    Capture NONE = new Capture() {};

    /** Which partitions a repair wants. Those of the heap count as repaired, or not, as a whole. */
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

    default boolean isEmpty() {
        return true;
    }

    default List<ISSTableScanner> scanners(Collection<Range<Token>> ranges, Scope scope) {
        return List.of();
    }

    /**
     * Plans the streams that send some ranges. Nothing is written until they are sent, which may be after the capture is closed.
     *
     * @param besideSSTables whether the session also sends SSTables of the table
     */
    default List<OutgoingStream> streams(
            List<Range<Token>> ranges, Scope scope, @Nullable TimeUUID pendingRepair, boolean besideSSTables) {
        return List.of();
    }

    /** Merges in the keys of a range, in order. A key that both tiers have comes twice. */
    default Iterator<DecoratedKey> withKeys(Range<Token> range, Iterator<DecoratedKey> ofSSTables) {
        return ofSSTables;
    }

    @Override
    default void close() {}
}
