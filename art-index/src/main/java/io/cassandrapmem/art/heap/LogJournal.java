package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongConsumer;
import javax.annotation.concurrent.GuardedBy;

/**
 * The journal that all shards share when the heap is on a file. The kernel writes mapped pages back in any order, and
 * syncing scattered pages is slow. So a record also carries its commit's new blocks, and a commit syncs only the log.
 *
 * <p>Commits are synced in groups. A thread that waits for a ticket and finds no sync in progress becomes the
 * <b>leader</b>: it writes all queued records, syncs the log once, and applies them, whichever shards they belong to. A
 * <b>checkpoint</b> syncs the whole heap and then moves the floor, which frees space in the log. Meanwhile the leaders
 * follow the {@link CheckpointPace}.
 *
 * <p>No word changes in place before its record is durable. So whatever mix of old and new pages a power loss leaves,
 * replay from the floor rewrites everything that has changed since the last checkpoint.
 *
 * <p>Thread-safe. {@code floor <= applied <= tail} and {@code tail - floor <= capacity} always hold. {@code lock}
 * guards the queue and the choice of the leader, and is never held during I/O. {@code checkpointLock} serialises
 * checkpoints, which run on a background thread or on a thread that commits or drains. The two locks are never held
 * together, and either may be taken under a shard's lock.
 */
final class LogJournal implements Journal {
    private static final int BATCH_BYTES = 1 << 20;

    private final Medium medium;
    private final JournalArea log;
    private final FailStop failStop;
    private final long nonce;
    private final BackgroundTask checkpointer;
    private final LongConsumer syncListener;
    /** The buffer in which records are gathered into few large writes. Only the current leader uses it. */
    private final byte[] batch;

    private final CheckpointPace pace = new CheckpointPace();
    private final Object checkpointLock = new Object();
    private final ReentrantLock lock = new ReentrantLock();
    private final Condition groupDone = lock.newCondition();
    /** The records that no leader has taken yet, in the order of their positions. */
    @GuardedBy("lock")
    private List<RedoRecord> queue = new ArrayList<>();

    @GuardedBy("lock")
    private boolean hasLeader;
    /** The position after the newest appended record. Written under {@code lock}, and read without it. */
    private volatile long tail;
    /** The position after the newest record that is durable and applied. Written only by the current leader. */
    private volatile long applied;
    /** The durable floor. Written under {@code checkpointLock}, and read without it. */
    private volatile long floor;
    /** The position at which the latest {@link #erase} began, or -1 if none has finished. */
    private volatile long erasedAt = -1;

    LogJournal(JournalArea log, FailStop failStop, long nonce, Executor background, LongConsumer syncListener) {
        this.syncListener = syncListener;
        this.medium = log.medium;
        this.log = log;
        this.failStop = failStop;
        this.nonce = nonce;
        this.checkpointer = new BackgroundTask("checkpoint " + medium.location(), background, this::checkpoint);
        this.batch = new byte[(int) Math.min(BATCH_BYTES, log.capacityLines * Layout.LINE_BYTES)];
        floor = log.floor();
        applied = floor;
        tail = floor;
    }

    @Override
    public long append(WordMap words, WordMap blocks, Priority priority) {
        RedoRecord record = recordOf(words, blocks);
        while (true) {
            long ticket = enqueue(record);
            if (ticket > 0) {
                return ticket;
            }
            await(tail);
            checkpoint();
        }
    }

    private RedoRecord recordOf(WordMap words, WordMap blocks) {
        if (RedoRecord.sizeBytes(words, blocks) <= log.capacityLines * Layout.LINE_BYTES / 4) {
            return RedoRecord.of(words, blocks, medium);
        }
        RedoRecord record = RedoRecord.of(words);
        if (record.lines() > log.capacityLines) {
            throw new HeapException("A commit of " + words.size() + " words is too large for " + log.location()
                    + ". Split it, or use a larger heap.");
        }
        // The record is too large to carry its blocks. The checkpoint syncs the blocks in place instead. It also moves
        // the floor past every older record that wrote to the same addresses, so that replay cannot overwrite the
        // blocks.
        checkpoint();
        return record;
    }

    /** Returns the ticket, or zero if the log has no room. */
    private long enqueue(RedoRecord record) {
        lock.lock();
        try {
            failStop.requireNotFailed();
            if (tail + record.lines() - floor > log.capacityLines) {
                return 0;
            }
            record.stamp(RedoRecord.stampFor(nonce, tail));
            queue.add(record);
            long ticket = tail + record.lines();
            tail = ticket;
            return ticket;
        } finally {
            lock.unlock();
        }
    }

    @Override
    public void await(long ticket) {
        while (applied < ticket) {
            List<RedoRecord> group = followOrLead(ticket);
            if (!group.isEmpty()) {
                lead(group);
            }
        }
    }

    /**
     * Waits until the ticket is applied or there is no leader. Returns an empty list if the ticket is applied.
     * Otherwise makes this thread the leader and returns the queued records, which the caller must pass to
     * {@link #lead}.
     */
    private List<RedoRecord> followOrLead(long ticket) {
        lock.lock();
        try {
            assert ticket <= tail : "this log has not issued the ticket";
            while (hasLeader && applied < ticket) {
                groupDone.awaitUninterruptibly();
            }
            if (applied >= ticket) {
                return List.of();
            }
            failStop.requireNotFailed();
            List<RedoRecord> group = queue;
            queue = new ArrayList<>();
            hasLeader = true;
            return group;
        } finally {
            lock.unlock();
        }
    }

    private void lead(List<RedoRecord> group) {
        long[] syncNanos = new long[1];
        try {
            pace.awaitTurn(applied);
            failStop.guard(() -> {
                assert !lock.isHeldByCurrentThread() : "appends must not wait for a sync";
                long end = write(group);
                assert end - floor <= log.capacityLines : "the group has overwritten records that replay needs";
                long startNanos = System.nanoTime();
                medium.log().sync();
                syncNanos[0] = System.nanoTime() - startNanos;
                log.mark(end);
                group.forEach(record -> record.applyWords(medium));
                applied = end;
            });
        } finally {
            resign();
        }
        if (applied - floor > log.capacityLines / 2) {
            checkpointer.request();
        }
        syncListener.accept(syncNanos[0]);
    }

    private void resign() {
        lock.lock();
        try {
            hasLeader = false;
            groupDone.signalAll();
        } finally {
            lock.unlock();
        }
    }

    /** Writes a group of records to the log without syncing it. Returns the position after the last record. */
    private long write(List<RedoRecord> group) {
        long position = applied;
        int filled = 0;
        for (RedoRecord record : group) {
            int padded = record.lines() * Layout.LINE_BYTES;
            if (filled > 0 && filled + padded > batch.length) {
                log.write(position - filled / Layout.LINE_BYTES, batch, filled);
                filled = 0;
            }
            if (padded > batch.length) {
                log.write(position, Arrays.copyOf(record.array(), padded), padded);
            } else {
                System.arraycopy(record.array(), 0, batch, filled, record.lengthBytes());
                // The padding must not carry bytes of an earlier group into an erased log.
                Arrays.fill(batch, filled + record.lengthBytes(), filled + padded, (byte) 0);
                filled += padded;
            }
            position += record.lines();
        }
        if (filled > 0) {
            log.write(position - filled / Layout.LINE_BYTES, batch, filled);
        }
        return position;
    }

    private void checkpoint() {
        synchronized (checkpointLock) {
            failStop.guard(() -> {
                long position = applied;
                assert position >= floor : "the floor must not move back";
                long full = floor + log.capacityLines;
                try {
                    pace.follow(position, full, 0);
                    medium.sync(done -> pace.follow(position, full, done));
                    log.moveFloor(position);
                    log.syncFloor();
                    floor = position;
                } finally {
                    pace.end();
                }
            });
        }
    }

    @Override
    public long applied() {
        return applied;
    }

    /**
     * A block can be reused as soon as the commit that freed it is applied. Replay may write old content into the
     * reused block, but then also replays the later record that carries the block's new content.
     */
    @Override
    public long prepareBlockReuse() {
        return applied;
    }

    /** Zeroes one lap of the log, a piece at a time. New records may overtake the zeros, and then do the same job. */
    @Override
    public void erase() {
        long start = tail;
        if (start == erasedAt) {
            return;
        }
        await(start);
        checkpoint();
        long end = start + log.capacityLines;
        for (long position = start; position < end; ) {
            position = zeroSome(position, end);
            // The lock is not fair, so the commits that have queued meanwhile could otherwise wait for the whole lap.
            await(tail);
        }
        erasedAt = start;
    }

    /** Acts as the leader, who alone writes to the log. Returns the position after the zeros. */
    private long zeroSome(long position, long end) {
        lock.lock();
        try {
            while (hasLeader) {
                groupDone.awaitUninterruptibly();
            }
            failStop.requireWritable();
            hasLeader = true;
        } finally {
            lock.unlock();
        }
        try {
            long from = Math.max(position, applied);
            int lines = (int) Math.max(0, Math.min(end - from, batch.length / Layout.LINE_BYTES));
            assert lines == 0 || from + lines - floor <= log.capacityLines : "replay needs these records";
            Arrays.fill(batch, (byte) 0);
            failStop.guard(() -> {
                log.write(from, batch, lines * Layout.LINE_BYTES);
                medium.log().sync();
            });
            return from + lines;
        } finally {
            resign();
        }
    }

    @Override
    public void drain() {
        await(tail);
        if (floor < tail) {
            checkpoint();
        }
    }
}
