package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import javax.annotation.concurrent.GuardedBy;

/**
 * A part of a heap with its own pages and its own order of commits. A block belongs to the shard that allocated it, and
 * only that shard's commits may change or free the block.
 *
 * <p>Thread-safe. A commit is built on the calling thread under the shard's lock, so a shard has one writer at a time.
 * The lock also guards the shard's {@code Allocator}, {@code PendingWords}, {@code PendingFrees} and
 * {@code RingJournal}, and its single, reused {@link Commit}. A commit that runs out of pages tries the locks of other
 * shards, but never waits for them. Readers take no lock: a {@link Pin} keeps the blocks that they can reach from being
 * reused.
 */
public final class Shard {
    /** The number of root words in each shard. All of a shard's blocks are reached from its roots, which start as 0. */
    public static final int ROOTS = 2;

    /**
     * Long enough for a holder of the lock that has lost its core to run again. The property is for tests whose outcome
     * must not depend on the speed of the machine.
     */
    private static final long SMALL_COMMIT_WAIT_MILLIS = Long.getLong("cassandrapmem.test.lock_wait_millis", 10);

    private static final long SMALL_COMMIT_SPIN_NANOS = TimeUnit.MICROSECONDS.toNanos(20);

    final Medium medium;
    final Epochs epochs = new Epochs();
    /** The leases that have not ended yet. */
    final Set<Lease> leases = ConcurrentHashMap.newKeySet();

    final Allocator allocator;
    final Journal journal;

    private final int number;
    private final FailStop failStop;
    private final ReentrantLock lock = new ReentrantLock();
    /** The threads that hold or await the lock for work of any length, for which {@link #tryCommit} does not wait. */
    private final AtomicInteger otherLockers = new AtomicInteger();

    private final PendingWords words;
    private final PendingFrees pendingFrees;
    private final Commit commit;
    /** The ticket of the shard's newest commit since the heap was opened, or 0 if there is none. */
    @GuardedBy("lock")
    private long lastTicket;

    /** Whether the latest wait in {@link #tryLock} has failed, and no later call has found the lock free. */
    private volatile boolean isHolderStalled;

    private volatile boolean closed;

    Shard(int number, Medium medium, Journal journal, PagePool pool, PageLists lists, FailStop failStop) {
        this.number = number;
        this.medium = medium;
        this.journal = journal;
        this.failStop = failStop;
        this.words = new PendingWords(medium);
        this.allocator = new Allocator(number, medium, words, pool, lists);
        this.pendingFrees = new PendingFrees(allocator, epochs);
        this.commit = new Commit(this, words, allocator);
    }

    public int number() {
        return number;
    }

    /** The address of a root word. */
    public long root(int index) {
        return Layout.root(number, index);
    }

    /**
     * Begins a read. The caller must close the pin.
     *
     * @throws HeapException if the heap is closed
     */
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

    /**
     * As {@link #commit}, for a small commit on a thread that must not be held up. The method never waits for the
     * shard's lock behind {@link #submit} or {@link #betweenCommits}, whose work can have any length. Any other holder
     * needs only microseconds, so the method waits for it, but for at most {@link #SMALL_COMMIT_WAIT_MILLIS}. After
     * such a wait has failed, later calls do not wait until one of them has found the lock free.
     *
     * @return true if the commit was made; false, without calling {@code build}, if the method did not get the lock
     */
    public boolean tryCommit(Priority priority, Consumer<Commit> build) {
        requireNoCommit();
        if (!tryLock(otherLockers.get() == 0)) {
            return false;
        }
        await(submitAndUnlock(priority, build));
        return true;
    }

    /**
     * As {@link #submit}, for a small commit on a thread that serves other shards too. The method waits for any holder
     * of the shard's lock, but only as long as {@link #tryCommit} does. Like {@link #submit}, the method may
     * first wait for the {@link GrowthPacer}.
     *
     * @return the ticket; empty, without calling {@code build}, if the method did not get the lock
     */
    public OptionalLong trySubmit(Priority priority, Consumer<Commit> build) {
        requireNoCommit();
        awaitPace(priority);
        return tryLock(true) ? OptionalLong.of(submitAndUnlock(priority, build)) : OptionalLong.empty();
    }

    private boolean tryLock(boolean mayWait) {
        if (lock.tryLock()) {
            if (isHolderStalled) {
                isHolderStalled = false;
            }
            return true;
        }
        if (isHolderStalled || !mayWait) {
            return false;
        }
        // Parking and waking a thread takes longer than another small commit does.
        for (long start = System.nanoTime(); System.nanoTime() - start < SMALL_COMMIT_SPIN_NANOS; ) {
            if (lock.tryLock()) {
                return true;
            }
            Thread.onSpinWait();
        }
        try {
            boolean isLocked = lock.tryLock(SMALL_COMMIT_WAIT_MILLIS, TimeUnit.MILLISECONDS);
            isHolderStalled = !isLocked;
            return isLocked;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    /**
     * Builds a commit without waiting for it to become durable, so that many commits can share one sync. Later commits
     * of this shard see the changes at once. Readers see them only when the commit is durable.
     *
     * @return a ticket. The commit is guaranteed to be durable only once {@link #await} has returned for this ticket or
     *     a later ticket.
     */
    public long submit(Priority priority, Consumer<Commit> build) {
        requireNoCommit();
        awaitPace(priority);
        otherLockers.incrementAndGet();
        try {
            lock.lock();
            return submitAndUnlock(priority, build);
        } finally {
            otherLockers.decrementAndGet();
        }
    }

    private void awaitPace(Priority priority) {
        if (priority == Priority.WRITE) {
            allocator.pool.pacer.awaitTurn();
        }
    }

    private void requireNoCommit() {
        if (lock.isHeldByCurrentThread()) {
            throw new IllegalStateException("Commits do not nest");
        }
    }

    /** The caller must have taken the lock, which this method releases. */
    private long submitAndUnlock(Priority priority, Consumer<Commit> build) {
        assert lock.getHoldCount() == 1 : "commits do not nest";
        try {
            failStop.requireWritable();
            words.forgetUpTo(journal.applied());
            if (pendingFrees.hasFullBatch()) {
                releaseFreed();
            }
            // A commit that changes nothing has no ticket of its own. It may have read the changes of an earlier commit
            // that is not durable yet, so it returns that commit's ticket.
            lastTicket = Math.max(lastTicket, buildAndFinish(priority, build));
            return lastTicket;
        } finally {
            lock.unlock();
        }
    }

    @GuardedBy("lock")
    private long buildAndFinish(Priority priority, Consumer<Commit> build) {
        commit.begin(priority);
        try {
            return commit.buildAndFinish(build, journal, pendingFrees);
        } catch (RuntimeException | Error e) {
            // If a failure has stopped the heap, the commit's record may be durable despite the exception. Only
            // recovery can tell, so the commit's blocks must not be reused.
            if (!failStop.hasFailed()) {
                failStop.guard(commit::abandon);
            }
            throw e;
        }
    }

    /**
     * Runs a reader that needs a consistent view of several entries. The reader sees every commit submitted so far, and
     * runs under the shard's lock, so the shard's writers wait for it.
     */
    public void betweenCommits(Runnable reader) {
        otherLockers.incrementAndGet();
        lock.lock();
        try {
            journal.await(lastTicket);
            reader.run();
        } finally {
            lock.unlock();
            otherLockers.decrementAndGet();
        }
    }

    /** Returns once the commit with this ticket, and every earlier commit of the shard, is durable and visible. */
    public void await(long ticket) {
        journal.await(ticket);
    }

    /** The size of all allocated blocks. */
    public long usedBytes() {
        try (Pin pin = pin()) {
            return pin.word(Layout.usedBytes(number));
        }
    }

    /**
     * Returns the size of the pages that the shard owns. Free space in such a page can hold only blocks of that page's
     * size class.
     */
    public long ownedBytes() {
        return (long) allocator.pages() * Layout.PAGE_BYTES;
    }

    /**
     * Chooses sparsely used pages to empty, and stops allocating from them. The caller then visits the shard's blocks,
     * moves each block for which {@link Commit#shouldMove} is true, and calls {@link #endEvacuation}.
     *
     * @return the size in bytes of the pages that the shard gives back if all chosen pages are emptied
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

    /** Releases the freed blocks that can be reused, and allocates again from the chosen pages that are not empty. */
    public void endEvacuation() {
        locked(() -> {
            releaseFreed();
            allocator.endEvacuation();
        });
    }

    /**
     * Releases the freed blocks that can be reused. This method may be called in the middle of a commit of this shard
     * or of another shard, so it never waits for the shard's lock: that could deadlock.
     *
     * @return true if no freed block is left to release; false if some are, or if another thread holds the lock
     */
    boolean tryReleaseFreed() {
        if (!lock.tryLock()) {
            return false;
        }
        try {
            journal.await(lastTicket);
            releaseFreed();
            return pendingFrees.isEmpty();
        } finally {
            lock.unlock();
        }
    }

    /** Returns a ticket for {@link #tryReleaseUpTo}, which stands for every block that has been freed so far. */
    long closeFreedBatch() {
        lock.lock();
        try {
            journal.await(lastTicket);
            releaseFreed();
            return lastTicket;
        } finally {
            lock.unlock();
        }
    }

    /** Returns whether every block that was freed before {@link #closeFreedBatch} has now been released. */
    boolean tryReleaseUpTo(long ticket) {
        return underLock(() -> {
            releaseFreed();
            return pendingFrees.hasReleasedUpTo(ticket);
        });
    }

    boolean underLock(BooleanSupplier briefWork) {
        lock.lock();
        try {
            return briefWork.getAsBoolean();
        } finally {
            lock.unlock();
        }
    }

    private void releaseFreed() {
        assert isLockedByCurrentThread();
        if (!pendingFrees.isEmpty()) {
            long ticket = journal.prepareBlockReuse();
            words.forgetUpTo(ticket);
            failStop.guard(() -> pendingFrees.release(ticket));
        }
    }

    boolean isLockedByCurrentThread() {
        return lock.isHeldByCurrentThread();
    }

    void drain() {
        locked(journal::drain);
    }

    /** Refuses new pins, closes all leases, and waits until every open pin has been closed. */
    void close() {
        closed = true;
        long epoch = epochs.current();
        while (!haveReadersLeft(epoch)) {
            leases.forEach(Lease::close);
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
        }
    }

    /**
     * Holds the lock for one check only, not for the whole wait in {@link #close}. A thread with an open pin may be
     * waiting for the lock, and closes the pin only after it has got the lock and its commit has been refused.
     */
    private boolean haveReadersLeft(long epoch) {
        return underLock(() -> epochs.hasPassed(epoch));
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
