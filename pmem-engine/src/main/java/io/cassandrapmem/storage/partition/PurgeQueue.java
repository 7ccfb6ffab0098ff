package io.cassandrapmem.storage.partition;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Tree;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/**
 * Orders a shard's partitions by the time at which they have something to purge, so that maintenance visits only the
 * partitions that are due.
 *
 * <p>An entry of the queue is called a <b>listing</b>. Its value is empty, and its key consists of a <b>lane</b> (one
 * byte, {@link #EXPIRY} or {@link #TOMBSTONE}), a second (4 bytes, big-endian) and the partition's key.
 *
 * <p>A partition is listed no later than it is due, but may be listed earlier: a write can move a listing to an earlier
 * second, never to a later one. Most writes therefore leave the queue unchanged, and a visit may find nothing to purge.
 *
 * <p>All state is in the heap. It changes only inside commits, under the shard's lock; any thread may read it.
 */
final class PurgeQueue {
    /**
     * The lane whose listings are due at their second. It lists partitions with expiring cells and, at second 0,
     * partitions that still store data shadowed by a deletion.
     */
    static final byte EXPIRY = 0;
    /** The lane whose listings are due {@code gc_grace_seconds} after their second, as that is set at purge time. */
    static final byte TOMBSTONE = 1;

    private static final int PREFIX_BYTES = 5;
    private static final byte[] EMPTY = {};

    private final Tree tree;

    PurgeQueue(Tree tree) {
        this.tree = tree;
    }

    /** Moves a partition's listing within a lane. {@link TimeBounds#NEVER} as either second means "not listed". */
    void move(Commit commit, byte lane, byte[] partition, long fromSecond, long toSecond) {
        assert lane == EXPIRY || lane == TOMBSTONE;
        if (fromSecond != toSecond) {
            if (fromSecond != TimeBounds.NEVER) {
                tree.remove(commit, key(lane, fromSecond, partition));
            }
            if (toSecond != TimeBounds.NEVER) {
                tree.put(commit, key(lane, toSecond, partition), EMPTY);
            }
        }
    }

    /**
     * Returns the next listing of a lane, or null if the lane has no further listing before {@code beforeSecond}.
     *
     * @param after the listing to continue after, or null to begin at the start of the lane
     */
    byte @Nullable [] next(View view, byte lane, byte @Nullable [] after, long beforeSecond) {
        byte[] key = tree.cursor(view, Scan.after(after == null ? new byte[] {lane} : after))
                .nextKey();
        return isDue(key, lane, beforeSecond) ? key : null;
    }

    /** Counts the listings of a lane whose second is before {@code beforeSecond}, stopping at {@code limit}. */
    int count(View view, byte lane, long beforeSecond, int limit) {
        Cursor cursor = tree.cursor(view, Scan.after(new byte[] {lane}));
        int count = 0;
        while (count < limit && isDue(cursor.nextKey(), lane, beforeSecond)) {
            count++;
        }
        return count;
    }

    /** Returns the partitions that a lane lists before {@code beforeSecond}. The iterator holds no pin. */
    Iterator<byte[]> partitionsDue(byte lane, long beforeSecond) {
        return Iterators.transform(
                new EntryScan(
                        tree, new byte[] {lane}, false, true, entry -> !isDue(entry.key(), lane, beforeSecond), 0),
                entry -> partitionOf(entry.key()));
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
