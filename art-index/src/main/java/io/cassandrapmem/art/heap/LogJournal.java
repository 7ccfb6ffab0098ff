package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongConsumer;

/**
 * The journal that all shards share on a file. The kernel writes mapped pages back in any order and syncing scattered
 * pages is slow, so records carry their new blocks too, and only the log is synced: once for all the commits that
 * arrived during the previous sync. Whichever waiter finds no sync under way leads the next, and applies its records.
 *
 * <p>No word changes before its record is durable, so whatever mix of pages a power loss leaves, replay from the floor
 * rewrites all that differs from the last checkpoint.
 */
final class LogJournal implements Journal {
    private static final int BATCH_BYTES = 1 << 20;

    private final Medium medium;
    private final JournalArea log;
    private final FailStop fuse;
    private final long nonce;
    private final BackgroundTask checkpointer;
    private final LongConsumer syncListener;
    /** The leader's alone. */
    private final byte[] batch;

    private final Object checkpointLock = new Object();
    private final ReentrantLock lock = new ReentrantLock();
    private final Condition groupDone = lock.newCondition();
    private List<RedoRecord> queue = new ArrayList<>();
    private boolean led;
    private volatile long tail;
    private volatile long applied;
    private volatile long floor;

    LogJournal(JournalArea log, FailStop fuse, long nonce, Executor background, LongConsumer syncListener) {
        this.syncListener = syncListener;
        this.medium = log.medium;
        this.log = log;
        this.fuse = fuse;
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
        // Syncs the blocks where they lie, and lifts the floor above every
        // record that knew their space as something else.
        checkpoint();
        return record;
    }

    /** Returns the ticket, or zero if the log has no room. */
    private long enqueue(RedoRecord record) {
        lock.lock();
        try {
            fuse.requireIntact();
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

    /** Returns the group to sync, or nothing once another leader has applied the ticket. */
    private List<RedoRecord> followOrLead(long ticket) {
        lock.lock();
        try {
            while (led && applied < ticket) {
                groupDone.awaitUninterruptibly();
            }
            if (applied >= ticket) {
                return List.of();
            }
            fuse.requireIntact();
            List<RedoRecord> group = queue;
            queue = new ArrayList<>();
            led = true;
            return group;
        } finally {
            lock.unlock();
        }
    }

    private void lead(List<RedoRecord> group) {
        long[] syncNanos = new long[1];
        try {
            fuse.guard(() -> {
                long end = write(group);
                long startNanos = System.nanoTime();
                medium.log().sync();
                syncNanos[0] = System.nanoTime() - startNanos;
                log.mark(end);
                group.forEach(record -> record.applyWords(medium));
                applied = end;
            });
        } finally {
            lock.lock();
            try {
                led = false;
                groupDone.signalAll();
            } finally {
                lock.unlock();
            }
        }
        if (applied - floor > log.capacityLines / 2) {
            checkpointer.request();
        }
        syncListener.accept(syncNanos[0]);
    }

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
                log.write(position, record.array(), record.lengthBytes());
            } else {
                System.arraycopy(record.array(), 0, batch, filled, record.lengthBytes());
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
            fuse.guard(() -> {
                long position = applied;
                medium.sync();
                log.moveFloor(position);
                log.syncFloor();
                floor = position;
            });
        }
    }

    @Override
    public long applied() {
        return applied;
    }

    /** Replay may write into a reused block, but then also replays the later record that filled it anew. */
    @Override
    public long release() {
        return applied;
    }

    @Override
    public void drain() {
        await(tail);
        if (floor < tail) {
            checkpoint();
        }
    }
}
