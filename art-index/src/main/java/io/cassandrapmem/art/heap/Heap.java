package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import javax.annotation.concurrent.GuardedBy;
import org.jspecify.annotations.Nullable;

/**
 * Persistent blocks and words, changed by atomic, durable commits and read without locks.
 *
 * <ul>
 *   <li>After a crash, every acknowledged commit is present. An unacknowledged commit is either complete or absent.
 *   <li>Opening reads the journal records that need replay and one word per page. It never reads the data.
 *   <li>If {@link #open} refuses a heap, the heap's files are left unchanged.
 *   <li>A failed write or sync of the segments or the log stops all commits until the heap is opened again. A failure
 *       to write the witness or to add a segment does not stop commits, and is retried every second.
 * </ul>
 *
 * <p>Thread-safe. Commits run on the caller's thread, under the lock of their {@link Shard}. Up to three background
 * threads add segments, checkpoint the log and call {@link #tidy}. This object's monitor serialises {@link #secure},
 * {@link #tidy} and {@link #shutDown}. The monitor is taken before any shard's lock, so those methods must not be
 * called inside a commit.
 */
public final class Heap implements AutoCloseable {
    private static final int ROUND_SECONDS = 1;
    private static final int ROUNDS_PER_COUNTER_ADVANCE = 60;
    /** A revocable lease is revoked once it has been unused for more than this many rounds of {@link #tidy}. */
    private static final int LEASE_IDLE_ROUNDS = 60;
    /** The idle limit of a lease while the heap is nearly full. Still longer than Cassandra's client read timeout. */
    private static final int LEASE_IDLE_ROUNDS_WHEN_NEARLY_FULL = 15;

    private final Medium medium;
    final FailStop failStop;
    /** Filled by the constructor, and never changed afterwards. */
    private final List<Shard> shards = new ArrayList<>();

    final Space space;
    private final CacheWatch cacheWatch;
    private final long keptCachedBytes;
    /** The part of the heap's size that the log takes. */
    private final long logBytes;
    /** Null if the heap was opened {@linkplain HeapOptions#withoutThreads without threads}. */
    private final @Nullable ScheduledExecutorService threads;

    private final List<BackgroundTask> housekeeping = new CopyOnWriteArrayList<>();

    @GuardedBy("this")
    private long rounds;
    /** Written only by {@link #inspect}, before it returns the heap. */
    private boolean allocationIsExact = true;

    private final AtomicBoolean closed = new AtomicBoolean();

    private Heap(
            Medium medium, IdentityCheck identityCheck, ShutdownState state, long limitBytes, HeapOptions options) {
        this.medium = medium;
        this.failStop = new FailStop(medium.location(), stopListener(options));
        this.threads = options.background ? newThreads() : null;
        Executor executor = threads == null ? Runnable::run : threads;
        // An inspected heap never appends to its journals, and its superblock may be unreadable. So the nonce and the
        // ring floors are not loaded.
        boolean inspected = state == ShutdownState.CLOSED;
        int shardCount = SuperblockCopy.shardCount(medium);
        long nonce = inspected ? 0 : CheckedWord.load(medium, Layout.NONCE);
        this.space = new Space(medium, identityCheck, failStop, shards, shardCount, limitBytes, executor);
        this.cacheWatch = new CacheWatch(medium);
        this.keptCachedBytes = options.keptCachedBytes;
        this.logBytes = state == ShutdownState.LOG ? options.logBytes : 0;
        Journal log = state == ShutdownState.LOG
                ? new LogJournal(
                        JournalArea.log(medium, medium.log().sizeBytes()),
                        failStop,
                        nonce,
                        executor,
                        options.syncListener)
                : null;
        for (int number = 0; number < shardCount; number++) {
            JournalArea ring = JournalArea.ring(medium, number);
            Journal journal = log != null
                    ? log
                    : new RingJournal(ring, space.pool, failStop, nonce, inspected ? 0 : ring.floor());
            shards.add(new Shard(number, medium, journal, space.pool, space.lists, failStop));
        }
    }

    /**
     * Opens the heap on a medium, or creates a heap if the medium has no segments. The heap takes ownership of the
     * medium, and this method closes the medium if it throws.
     *
     * @throws HeapException if the heap is not the one that the witness records, or if the medium cannot provide the
     *     requested durability
     */
    public static Heap open(Medium medium, HeapOptions options) {
        try {
            ShutdownState state = ShutdownState.whileOpen(medium, options.durability);
            long logBytes = state == ShutdownState.LOG ? options.logBytes : 0;
            long limitBytes = Math.min(options.sizeBytes - logBytes, options.growthLimitBytes);
            String bootId = options.bootId.get();
            medium.leaveFree(options.leaveFreeBytes);
            if (medium.extents() == 0) {
                Space.create(
                        medium,
                        IdentityCheck.forNewHeap(medium, options.witness, randomWord()),
                        options.shards,
                        limitBytes);
            }
            IdentityCheck identityCheck = IdentityCheck.verify(medium, options.witness);
            Recovery recovery = new Recovery(medium);
            recovery.requireSameBoot(bootId);
            recovery.requireLog();
            medium.beginWriting(ShutdownState.load(medium) == ShutdownState.CLOSED);
            identityCheck.resume();
            recovery.recover(state, randomWord(), logBytes, bootId);

            Heap heap = new Heap(medium, identityCheck, state, limitBytes, options);
            heap.space.registerNewExtents();
            heap.space.refreshExtentsToCome();
            heap.startTidying();
            return heap;
        } catch (RuntimeException | Error e) {
            medium.close();
            throw e;
        }
    }

    /**
     * Opens a heap read-only, without checking it against a witness. The journals are replayed into the medium, so the
     * medium should be a private view whose stores do not reach the files.
     *
     * @param findings receives each reason why the heap may be damaged or incomplete
     */
    public static Heap inspect(Medium medium, Consumer<HeapException> findings) {
        return inspect(medium, findings, false);
    }

    /**
     * As {@link #inspect(Medium, Consumer)}.
     *
     * @param assumeExact if true, {@link #isAllocationExact} returns true even if the journals could not be replayed.
     *     The caller accepts that freed blocks may look allocated.
     */
    public static Heap inspect(Medium medium, Consumer<HeapException> findings, boolean assumeExact) {
        try {
            if (medium.extents() == 0) {
                throw new HeapException("There is no heap in " + medium.location()
                        + ". Name the `directory` of a pmem memtable configuration.");
            }
            IdentityCheck identityCheck = IdentityCheck.inspect(medium, findings);
            HeapOptions options = new HeapOptions(HeapOptions.MIN_SIZE_BYTES).withoutThreads();
            boolean exact = Recovery.inspect(medium, options.bootId.get(), findings);
            Heap heap = new Heap(medium, identityCheck, ShutdownState.CLOSED, 0, options);
            heap.allocationIsExact = exact || assumeExact;
            heap.failStop.shutDown();
            return heap;
        } catch (RuntimeException | Error e) {
            medium.close();
            throw e;
        }
    }

    /** Returns the extent number at which a segment begins in its heap, given a medium that holds only that segment. */
    public static int firstExtentOf(Medium segment) {
        return IdentityCheck.claimedFirstExtent(segment);
    }

    /** Returns the heap's id and trust counter as text, in the form in which the witness should record them. */
    public String identity() {
        long start = Layout.extent(medium.firstExtents()[0]);
        return "heap " + Long.toHexString(CheckedWord.load(medium, start + Layout.SEGMENT_HEAP_ID)) + " count "
                + CheckedWord.load(medium, start + Layout.SEGMENT_COUNTER);
    }

    /**
     * Returns whether the allocation bitmaps match the heap's commits exactly. False for an inspected heap whose
     * journals needed replay and could not be replayed: a freed block may then look allocated.
     */
    public boolean isAllocationExact() {
        return allocationIsExact;
    }

    /** Returns the number of segments in use, or 0 if the heap was opened by {@link #inspect}. */
    public int segmentCount() {
        return space.segments();
    }

    /**
     * Registers work to run in each round of {@link #tidy} and at the start of {@link #shutDown}. The work runs under
     * this object's monitor and may commit. If the work throws, the failure is logged.
     *
     * @param description names the work in the log, after the word "Cannot"
     */
    public void addHousekeeping(String description, Runnable work) {
        housekeeping.add(new BackgroundTask(description, Runnable::run, work));
    }

    /** Returns false while the heap is open for writing, and for an inspected heap that a crash left open. */
    public boolean isClosedCleanly() {
        return ShutdownState.load(medium) == ShutdownState.CLOSED;
    }

    /** Returns false once the heap has shut down, or a failed write or sync has stopped its commits. */
    public boolean takesWrites() {
        return !failStop.isShutDown() && !failStop.hasFailed();
    }

    /** Returns the failure that stopped the heap's commits, or empty if there was none. */
    public Optional<Throwable> stopCause() {
        return failStop.cause();
    }

    /**
     * Returns why the latest write of the witness failed, or empty if that write succeeded. Until a write succeeds,
     * {@link #open} cannot detect that a recent copy of the heap is stale.
     */
    public Optional<String> witnessFailure() {
        return space.witnessFailure();
    }

    /**
     * Returns why the latest attempt to add a segment failed, or empty if it did not fail. While there is a failure,
     * {@link #freeBytes} assumes that the heap cannot grow.
     */
    public Optional<String> growthFailure() {
        return space.growthFailure();
    }

    public String location() {
        return medium.location();
    }

    public MediumKind kind() {
        return medium.kind();
    }

    public int shardCount() {
        return shards.size();
    }

    public Shard shard(int number) {
        return shards.get(number);
    }

    /** The size of all allocated blocks. */
    public long usedBytes() {
        return shards.stream().mapToLong(Shard::usedBytes).sum();
    }

    /**
     * Returns the size of the unowned pages that ordinary writes may take, including those that growth can still add.
     */
    public long freeBytes() {
        return space.freeBytes();
    }

    /** Returns whether a small commit could now finish without waiting for a disk sync or for the heap to grow. */
    public boolean commitsAtOnce() {
        return kind() != MediumKind.FILE && space.pool.hasPlenty() && !space.pool.pacer.delaysWrites();
    }

    public CacheWatch cacheWatch() {
        return cacheWatch;
    }

    /** What {@link #freeBytes} would be if the heap held nothing. */
    public long usableBytes() {
        return space.usableBytes();
    }

    /** Returns the size of all segments that are in use, without the medium's own metadata. */
    public long mappedBytes() {
        return Layout.extent(space.extents());
    }

    /**
     * Lets the segments and the log together take up to this size, in place of the size and the limit that the heap was
     * opened with. A heap never shrinks, and keeps its number of shards.
     */
    public void resize(long sizeBytes) {
        space.setLimit(Math.min(sizeBytes, HeapOptions.MAX_SIZE_BYTES) - logBytes);
    }

    /** Releases the freed blocks that can be reused, in the shards that no writer holds. */
    void releaseFreed() {
        shards.forEach(Shard::tryReleaseFreed);
    }

    /**
     * Makes every acknowledged commit as durable as the medium allows, whatever the configured {@link Durability}. Then
     * advances the trust counter, so that {@link #open} refuses every earlier copy of the heap as stale. Call this
     * method before deleting another copy of data that the heap holds.
     *
     * @throws HeapException if either step fails. The caller must then keep the other copy. If only the write of the
     *     witness failed, the heap still accepts writes.
     */
    public synchronized void secure() {
        failStop.requireWritable();
        failStop.guard(() -> medium.sync());
        space.advanceTrustCounter().ifPresent(failure -> {
            throw new HeapException(failure);
        });
    }

    /**
     * Runs one round of housekeeping: retries a failed growth, revokes idle leases, releases freed blocks, advances the
     * trust counter when that is due, runs the registered work, and lets the {@link CacheWatch} take a sample. A heap
     * with background threads calls this method every second.
     */
    public synchronized void tidy() {
        if (!takesWrites()) {
            return;
        }
        space.tidy();
        int leaseRounds = freeBytes() < usableBytes() / 8 ? LEASE_IDLE_ROUNDS_WHEN_NEARLY_FULL : LEASE_IDLE_ROUNDS;
        shards.forEach(shard -> shard.leases.forEach(lease -> lease.revokeIfIdleFor(leaseRounds)));
        releaseFreed();
        if (++rounds % ROUNDS_PER_COUNTER_ADVANCE == 0 || witnessFailure().isPresent()) {
            space.advanceTrustCounter();
        }
        housekeeping.forEach(BackgroundTask::request);
        cacheWatch.sample(
                space.extents(), shards.stream().mapToLong(Shard::ownedBytes).sum() <= keptCachedBytes);
    }

    /**
     * Ends all writing, and leaves the heap durable and marked as cleanly closed, even if the witness cannot be
     * written. A heap that a failure has stopped is not synced or marked. Reads remain possible until {@link #close}.
     */
    public synchronized void shutDown() {
        if (failStop.isShutDown()) {
            return;
        }
        if (!failStop.hasFailed()) {
            housekeeping.forEach(BackgroundTask::request);
        }
        failStop.shutDown();
        try {
            if (!failStop.hasFailed()) {
                shards.forEach(Shard::drain);
                failStop.guard(() -> {
                    medium.sync();
                    ShutdownState.CLOSED.persist(medium);
                });
                space.endWriting();
            }
        } finally {
            stopThreads();
        }
    }

    /** Shuts down, waits for readers and background work, and unmaps the heap. */
    @Override
    public void close() {
        if (closed.getAndSet(true)) {
            return;
        }
        try {
            shutDown();
        } finally {
            awaitThreads();
            shards.forEach(Shard::close);
            medium.close();
        }
    }

    Medium medium() {
        return medium;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The task logs its failures, and stopThreads cancels it.
    private void startTidying() {
        if (threads != null) {
            BackgroundTask tidying = new BackgroundTask("tidy " + location(), Runnable::run, this::tidy);
            threads.scheduleWithFixedDelay(tidying::request, ROUND_SECONDS, ROUND_SECONDS, TimeUnit.SECONDS);
        }
    }

    private void stopThreads() {
        if (threads != null) {
            threads.shutdown();
        }
    }

    /**
     * Waits for the background threads to end, because a checkpoint or a growth that touched the heap after it is
     * unmapped would crash the process. The caller must not hold this object's monitor, which a running {@link #tidy}
     * needs.
     */
    private void awaitThreads() {
        assert threads == null || !Thread.holdsLock(this) : "a background thread may be waiting for the monitor";
        while (threads != null && !threads.isTerminated()) {
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
        }
    }

    /**
     * Wraps the stop listener so that it runs on a new thread, if the heap may start threads. The thread that hits a
     * failure holds locks that the listener would need to shut the heap down.
     */
    private static Consumer<Throwable> stopListener(HeapOptions options) {
        Consumer<Throwable> listener = options.stopListener;
        return options.background
                ? cause -> newDaemon(() -> listener.accept(cause)).start()
                : listener;
    }

    /** Three threads, so that growth, checkpoints and tidying never wait for a thread that another of them occupies. */
    private static ScheduledExecutorService newThreads() {
        return new ScheduledThreadPoolExecutor(3, Heap::newDaemon, new ThreadPoolExecutor.DiscardPolicy());
    }

    private static Thread newDaemon(Runnable task) {
        Thread thread = new Thread(task, "pmem-heap");
        thread.setDaemon(true);
        return thread;
    }

    private static long randomWord() {
        return new SecureRandom().nextLong() & Commit.MAX_WORD;
    }
}
