package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Tree;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A shard's partitions in the order in which they have something to purge, so that maintenance visits no others. A key is
 * a lane, a second (big-endian) and the partition's key.
 *
 * <p>A partition is listed no later than it is due, but may be listed earlier: a write moves it forward, and never back. So
 * most writes leave the queue alone, and a visit may find nothing to do.
 */
final class PurgeQueue {
    /** Due when its second comes: cells that expire, and at second zero, rows that a deletion has shadowed. */
    static final byte EXPIRY = 0;
    /** Due {@code gc_grace_seconds} after its second, whatever that setting is by then. */
    static final byte TOMBSTONE = 1;

    private static final int PREFIX_BYTES = 5;
    private static final byte[] EMPTY = {};

    private final Tree tree;

    PurgeQueue(Tree tree) {
        this.tree = tree;
    }

    void move(Commit commit, byte lane, byte[] partition, long fromSecond, long toSecond) {
        if (fromSecond != toSecond) {
            if (fromSecond != TimeBounds.NEVER) {
                tree.remove(commit, key(lane, fromSecond, partition));
            }
            if (toSecond != TimeBounds.NEVER) {
                tree.put(commit, key(lane, toSecond, partition), EMPTY);
            }
        }
    }

    /** The first listing of a lane that comes after another, if its second is before the given one. */
    byte @Nullable [] next(View view, byte lane, byte @Nullable [] after, long beforeSecond) {
        byte[] key = tree.cursor(view, Scan.after(after == null ? new byte[] {lane} : after))
                .nextKey();
        return isDue(key, lane, beforeSecond) ? key : null;
    }

    /** How many listings of a lane lie before a second, up to a limit. */
    int count(View view, byte lane, long beforeSecond, int limit) {
        Cursor cursor = tree.cursor(view, Scan.after(new byte[] {lane}));
        int count = 0;
        while (count < limit && isDue(cursor.nextKey(), lane, beforeSecond)) {
            count++;
        }
        return count;
    }

    private static boolean isDue(byte @Nullable [] listing, byte lane, long beforeSecond) {
        return listing != null && laneOf(listing) == lane && secondOf(listing) < beforeSecond;
    }

    long sizeBytes(View view) {
        return tree.sizeBytes(view);
    }

    static byte laneOf(byte[] listing) {
        return listing[0];
    }

    static long secondOf(byte[] listing) {
        return Integer.toUnsignedLong(ByteBuffer.wrap(listing).getInt(1));
    }

    static byte[] partitionOf(byte[] listing) {
        return Arrays.copyOfRange(listing, PREFIX_BYTES, listing.length);
    }

    static byte[] key(byte lane, long second, byte[] partition) {
        return ByteBuffer.allocate(PREFIX_BYTES + partition.length)
                .put(lane)
                .putInt((int) second)
                .put(partition)
                .array();
    }
}
