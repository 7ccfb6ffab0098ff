package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/**
 * A part of a heap with its own pages, its own journal order and one writer at a time: the calling thread. Readers take
 * no lock. A block belongs to the shard that allocated it, and only that shard's commits may change or free it.
 */
public final class Shard {
    /** How many words each shard offers to reach its blocks from. They start as zero. */
    public static final int ROOTS = 2;

    final Medium medium;
    final Epochs epochs = new Epochs();
    final Set<Lease> leases = ConcurrentHashMap.newKeySet();
    final Allocator allocator;

    private final int number;
    private final Journal journal;
    private final FailStop fuse;
    private final ReentrantLock lock = new ReentrantLock();
    private final PendingWords words;
    private final PendingFrees limbo;
    private final Commit commit;
    private long lastTicket;
    private volatile boolean closed;

    Shard(int number, Medium medium, Journal journal, PagePool pool, PageLists lists, FailStop fuse) {
        this.number = number;
        this.medium = medium;
        this.journal = journal;
        this.fuse = fuse;
        this.words = new PendingWords(medium);
        this.allocator = new Allocator(number, medium, words, pool, lists);
        this.limbo = new PendingFrees(allocator, epochs);
        this.commit = new Commit(this, words, allocator);
    }

    public int number() {
        return number;
    }

    /** The address of a root word. */
    public long root(int index) {
        return Layout.root(number, index);
    }

    public Pin pin() {
        Pin pin = new Pin(this);
        if (closed) {
            pin.close();
            throw new HeapException("The heap in " + medium.location() + " is closed.");
        }
        return pin;
    }

    /** Builds a commit, and returns once it is durable and visible. If {@code build} throws, nothing changes. */
    public void commit(Priority priority, Consumer<Commit> build) {
        await(submit(priority, build));
    }

    /** The same, unless another thread is writing to the shard. Returns whether it has committed. */
    public boolean tryCommit(Priority priority, Consumer<Commit> build) {
        requireNoCommit();
        if (!lock.tryLock()) {
            return false;
        }
        await(submitAndUnlock(priority, build));
        return true;
    }

    /**
     * Builds a commit that later ones see at once, but readers only when it is durable. It is promised to be so only once
     * {@link #await} has returned for its ticket or a later one; many tickets then share a sync.
     */
    public long submit(Priority priority, Consumer<Commit> build) {
        requireNoCommit();
        lock.lock();
        return submitAndUnlock(priority, build);
    }

    private void requireNoCommit() {
        if (lock.isHeldByCurrentThread()) {
            throw new IllegalStateException("Commits do not nest");
        }
    }

    private long submitAndUnlock(Priority priority, Consumer<Commit> build) {
        try {
            fuse.requireWritable();
            words.forgetUpTo(journal.applied());
            if (limbo.hasFullBatch()) {
                releaseFreed();
            }
            // A commit that changes nothing may have relied on one that is still waiting, and so waits with it.
            lastTicket = Math.max(lastTicket, buildAndFinish(priority, build));
            return lastTicket;
        } finally {
            lock.unlock();
        }
    }

    private long buildAndFinish(Priority priority, Consumer<Commit> build) {
        commit.begin(priority);
        try {
            return commit.buildAndFinish(build, journal, limbo);
        } catch (RuntimeException | Error e) {
            // With the fuse blown the commit may have happened after all, and only recovery can tell.
            if (!fuse.isBlown()) {
                fuse.guard(commit::abandon);
            }
            throw e;
        }
    }

    /** Runs a reader that needs several entries as they were at one moment. The shard's writers wait for it. */
    public void betweenCommits(Runnable reader) {
        locked(() -> {
            journal.await(lastTicket);
            reader.run();
        });
    }

    public void await(long ticket) {
        journal.await(ticket);
    }

    /** The size of all allocated blocks. */
    public long usedBytes() {
        try (Pin pin = pin()) {
            return pin.word(Layout.usedBytes(number));
        }
    }

    /** The size of the shard's pages, in which the rest is free for blocks of the same sizes only. */
    public long ownedBytes() {
        return (long) allocator.pages() * Layout.PAGE_BYTES;
    }

    /**
     * Chooses sparse pages to empty, and stops allocating from them. The caller then visits its blocks, moves those that
     * {@link Commit#shouldMove}, and ends the evacuation.
     *
     * @return how many bytes of pages the shard stands to give back
     */
    public long beginEvacuation() {
        SparsePages sparse = new SparsePages(this);
        locked(() -> sparse.forEach((page, sizeClass) -> {
            if (words.get(Layout.directoryWord(page)) == Layout.directoryEntry(number, sizeClass)) {
                allocator.evacuate(page, sizeClass);
            }
        }));
        return sparse.gainBytes();
    }

    public void endEvacuation() {
        locked(() -> {
            releaseFreed();
            allocator.endEvacuation();
        });
    }

    /**
     * Releases what can be, unless another thread is writing. It may be called in the middle of a commit, this shard's or
     * another's, and so never waits for a lock.
     *
     * @return whether there is nothing more to hope for
     */
    boolean tryReleaseFreed() {
        if (!lock.tryLock()) {
            return false;
        }
        try {
            journal.await(lastTicket);
            releaseFreed();
            return limbo.isEmpty();
        } finally {
            lock.unlock();
        }
    }

    private void releaseFreed() {
        if (!limbo.isEmpty()) {
            long ticket = journal.release();
            words.forgetUpTo(ticket);
            fuse.guard(() -> limbo.release(ticket));
        }
    }

    void drain() {
        locked(journal::drain);
    }

    /** Turns readers away, and waits for those that are in. */
    void close() {
        closed = true;
        long epoch = epochs.current();
        while (!havePassed(epoch)) {
            leases.forEach(Lease::close);
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
        }
    }

    /** Lets go of the lock each time, because a reader may be waiting for it, only to be refused its commit. */
    private boolean havePassed(long epoch) {
        lock.lock();
        try {
            return epochs.hasPassed(epoch);
        } finally {
            lock.unlock();
        }
    }

    private void locked(Runnable work) {
        lock.lock();
        try {
            work.run();
        } finally {
            lock.unlock();
        }
    }
}
