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
import org.jspecify.annotations.Nullable;

/**
 * Persistent blocks and words, changed by atomic, durable commits and read without locks.
 *
 * <ul>
 *   <li>After a crash every acknowledged commit is there, and each that was not is whole or absent.
 *   <li>Opening reads the journals' tails and one word per page, never the data.
 *   <li>A heap that is refused is left as it was.
 *   <li>A failed write or sync of its own segments or log stops its commits. A failure to write its witness or to add a
 *       segment does not, and is retried every second.
 * </ul>
 */
public final class Heap implements AutoCloseable {
    private static final int ROUND_SECONDS = 1;
    private static final int ROUNDS_PER_TRUST = 60;
    private static final int LEASE_ROUNDS = 60;
    /** Longer than Cassandra lets a client's read take. */
    private static final int LEASE_ROUNDS_WHEN_SHORT = 15;

    private final Medium medium;
    private final FailStop fuse;
    private final List<Shard> shards = new ArrayList<>();
    private final Space space;
    private final @Nullable ScheduledExecutorService threads;
    private final List<BackgroundTask> housekeeping = new CopyOnWriteArrayList<>();
    private long rounds;
    /** Set before the heap is handed out. */
    private boolean allocationIsExact = true;

    private final AtomicBoolean closed = new AtomicBoolean();

    private Heap(Medium medium, IdentityCheck trust, ShutdownState state, long limitBytes, HeapOptions options) {
        this.medium = medium;
        this.fuse = new FailStop(medium.location(), stopListener(options));
        this.threads = options.background ? newThreads() : null;
        Executor executor = threads == null ? Runnable::run : threads;
        // A heap that is only inspected may have lost its superblock, and its journals take no record.
        boolean inspected = state == ShutdownState.CLOSED;
        int shardCount = SuperblockCopy.shardCount(medium);
        long nonce = inspected ? 0 : CheckedWord.load(medium, Layout.NONCE);
        this.space = new Space(medium, trust, fuse, shards, shardCount, limitBytes, executor);
        Journal log = state == ShutdownState.LOG
                ? new LogJournal(
                        JournalArea.log(medium, medium.log().sizeBytes()), fuse, nonce, executor, options.syncListener)
                : null;
        for (int number = 0; number < shardCount; number++) {
            JournalArea ring = JournalArea.ring(medium, number);
            Journal journal =
                    log != null ? log : new RingJournal(ring, space.pool, fuse, nonce, inspected ? 0 : ring.floor());
            shards.add(new Shard(number, medium, journal, space.pool, space.lists, fuse));
        }
    }

    /**
     * Opens the heap on a medium, or makes one there. The heap closes the medium, also when it is refused.
     *
     * @throws HeapException if it is not the heap that the witness knows, or cannot keep the durability asked for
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
                        medium, IdentityCheck.found(medium, options.witness, randomWord()), options.shards, limitBytes);
            }
            IdentityCheck trust = IdentityCheck.verify(medium, options.witness);
            Recovery recovery = new Recovery(medium);
            recovery.requireSameBoot(bootId);
            recovery.requireLog();
            medium.beginWriting(ShutdownState.load(medium) == ShutdownState.CLOSED);
            trust.resume();
            recovery.recover(state, randomWord(), logBytes, bootId);

            Heap heap = new Heap(medium, trust, state, limitBytes, options);
            heap.space.takeStock();
            heap.space.lookAhead();
            heap.startTidying();
            return heap;
        } catch (RuntimeException | Error e) {
            medium.close();
            throw e;
        }
    }

    /**
     * Opens a heap only to read it, asking no witness. Its journals are replayed into the medium, which should therefore
     * be a private view of the files.
     *
     * @param findings hears why the heap could not be trusted to be whole
     */
    public static Heap inspect(Medium medium, Consumer<HeapException> findings) {
        return inspect(medium, findings, false);
    }

    /**
     * As {@link #inspect(Medium, Consumer)}.
     *
     * @param assumeExact makes {@link #isAllocationExact} true whatever the heap went through, at the caller's risk
     */
    public static Heap inspect(Medium medium, Consumer<HeapException> findings, boolean assumeExact) {
        try {
            if (medium.extents() == 0) {
                throw new HeapException("There is no heap in " + medium.location()
                        + ". Name the `directory` of a pmem memtable configuration.");
            }
            IdentityCheck trust = IdentityCheck.inspect(medium, findings);
            HeapOptions options = new HeapOptions(HeapOptions.MIN_SIZE_BYTES).withoutThreads();
            boolean exact = Recovery.inspect(medium, options.bootId.get(), findings);
            Heap heap = new Heap(medium, trust, ShutdownState.CLOSED, 0, options);
            heap.allocationIsExact = exact || assumeExact;
            heap.fuse.shutDown();
            return heap;
        } catch (RuntimeException | Error e) {
            medium.close();
            throw e;
        }
    }

    /** Where in its heap a segment belongs, given a medium of that segment alone. */
    public static int firstExtentOf(Medium segment) {
        return IdentityCheck.claimedFirstExtent(segment);
    }

    /** Its id and counter, as its witness should have them. */
    public String identity() {
        long start = Layout.extent(medium.firstExtents()[0]);
        return "heap " + Long.toHexString(CheckedWord.load(medium, start + Layout.SEGMENT_HEAP_ID)) + " count "
                + CheckedWord.load(medium, start + Layout.SEGMENT_COUNTER);
    }

    /**
     * Whether the blocks that are marked allocated are exactly those of its commits. False for an inspected heap whose journals
     * were needed and could not be replayed: a block that was freed may then look allocated.
     */
    public boolean isAllocationExact() {
        return allocationIsExact;
    }

    /** Zero for a heap that is only inspected. */
    public int segmentCount() {
        return space.segments();
    }

    /** Adds work to each round of {@link #tidy}, and to the start of {@link #shutDown}. It may commit. A failure is logged. */
    public void addHousekeeping(String description, Runnable work) {
        housekeeping.add(new BackgroundTask(description, Runnable::run, work));
    }

    /** False while it is open for writing, and if it was inspected after a crash. */
    public boolean isClosedCleanly() {
        return ShutdownState.load(medium) == ShutdownState.CLOSED;
    }

    /** False once it has shut down, or a failed sync has stopped it. */
    public boolean takesWrites() {
        return !fuse.isShutDown() && !fuse.isBlown();
    }

    /** The failure that has stopped its commits. */
    public Optional<Throwable> stopCause() {
        return fuse.cause();
    }

    /** Why the latest write of the witness failed. Until one succeeds, a recent copy of the heap is not known to be stale. */
    public Optional<String> witnessFailure() {
        return space.witnessFailure();
    }

    /** Why the latest attempt to add a segment failed. Meanwhile {@link #freeBytes} counts on no growth. */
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

    /** The size of the pages that no shard owns and ordinary writes may take, now or once the heap has grown. */
    public long freeBytes() {
        return space.freeBytes();
    }

    /** Whether a small commit would now wait neither for a disk nor for the heap to grow. */
    public boolean commitsAtOnce() {
        return kind() != MediumKind.FILE && space.pool.hasPlenty();
    }

    /** What {@link #freeBytes} would be if the heap held nothing. */
    public long usableBytes() {
        return space.usableBytes();
    }

    /**
     * Makes every acknowledged commit as durable as the medium allows, whatever the durability, and every earlier copy of
     * the heap stale. Call it before deleting another copy of what the heap holds.
     *
     * @throws HeapException if that could not be done, and the other copy must stay. If only the witness could not be
     *     written, the heap goes on taking writes.
     */
    public synchronized void secure() {
        fuse.requireWritable();
        fuse.guard(() -> medium.sync());
        space.advanceTrust().ifPresent(failure -> {
            throw new HeapException(failure);
        });
    }

    /** One round of housekeeping, which a heap with threads does by itself every second. */
    public synchronized void tidy() {
        if (!takesWrites()) {
            return;
        }
        space.tidy();
        int leaseRounds = freeBytes() < usableBytes() / 8 ? LEASE_ROUNDS_WHEN_SHORT : LEASE_ROUNDS;
        for (Shard shard : shards) {
            shard.leases.forEach(lease -> lease.revokeIfIdleFor(leaseRounds));
            shard.tryReleaseFreed();
        }
        if (++rounds % ROUNDS_PER_TRUST == 0 || witnessFailure().isPresent()) {
            space.advanceTrust();
        }
        housekeeping.forEach(BackgroundTask::request);
    }

    /** Ends all writing and leaves the heap durable and cleanly closed, even if its witness cannot be written. Reads go on. */
    public synchronized void shutDown() {
        if (fuse.isShutDown()) {
            return;
        }
        if (!fuse.isBlown()) {
            housekeeping.forEach(BackgroundTask::request);
        }
        fuse.shutDown();
        try {
            if (!fuse.isBlown()) {
                shards.forEach(Shard::drain);
                fuse.guard(() -> {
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

    @SuppressWarnings("FutureReturnValueIgnored") // The chore logs its failures, and stopping the threads cancels it.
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

    /** A checkpoint or a growth that outlived the mapping would kill the process. Tidying needs this object's monitor. */
    private void awaitThreads() {
        while (threads != null && !threads.isTerminated()) {
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
        }
    }

    /** The thread that meets a failure holds locks which a listener would need to shut the heap down. */
    private static Consumer<Throwable> stopListener(HeapOptions options) {
        Consumer<Throwable> listener = options.stopListener;
        return options.background
                ? cause -> newDaemon(() -> listener.accept(cause)).start()
                : listener;
    }

    /** One each for growth, checkpoints and tidying, none of which may wait for another. */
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
