package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.medium.PendingFault;
import java.util.BitSet;
import java.util.function.Consumer;
import org.agrona.collections.IntHashSet;
import org.agrona.collections.LongArrayList;
import org.jspecify.annotations.Nullable;

/**
 * One atomic change to a shard, while it is being built. New blocks are written in place, because no reader can reach
 * them yet. Changes to words that readers can reach are only buffered. So a commit that is abandoned, by an exception
 * or by a crash, leaves nothing to undo on the medium.
 *
 * <p>Not thread-safe: a shard reuses one instance for all its commits, under the shard's lock. The instance may be used
 * only inside the callback given to {@link Shard#commit}, {@link Shard#tryCommit} or {@link Shard#submit}, and on that
 * callback's thread.
 */
public final class Commit extends View {
    public static final int MAX_BLOCK_BYTES = SizeClass.MAX_BYTES;
    /** Every block's address is a multiple of this. */
    public static final int ALIGNMENT_BYTES = SizeClass.GRAIN_BYTES;

    /** The largest value that a word can hold. */
    public static final long MAX_WORD = (1L << CheckedWord.VALUE_BITS) - 1;

    private final PendingWords words;
    private final Allocator allocator;
    /** Maps the address of each block that this commit has allocated to the block's length in bytes. */
    private final WordMap fresh = new WordMap();

    /** The blocks that this commit has freed, encoded by {@link Allocator#block}. */
    private final LongArrayList freed = new LongArrayList();

    private Priority priority = Priority.WRITE;
    private long allocatedBytes;
    private long freedBytes;
    /** The segments that {@link #allocate} must not use, or null if it may use all. */
    private @Nullable BitSet avoidedSegments;

    Commit(Shard shard, PendingWords words, Allocator allocator) {
        super(shard);
        this.words = words;
        this.allocator = allocator;
    }

    @Override
    public long word(long address) {
        return words.get(address);
    }

    /**
     * Allocates a block and returns its address. The caller must write the whole block before the commit ends.
     *
     * @throws HeapFullException if there is no room
     */
    public long allocate(int lengthBytes) {
        assert shard.isLockedByCurrentThread() : "used outside its commit";
        if (lengthBytes < 1 || lengthBytes > MAX_BLOCK_BYTES) {
            throw new IllegalArgumentException("No block has " + lengthBytes + " bytes");
        }
        int sizeClass = SizeClass.forLength(lengthBytes);
        long address = avoidedSegments == null
                ? allocator.allocate(sizeClass, priority)
                : allocator.allocateOutside(avoidedSegments, sizeClass);
        fresh.put(address, lengthBytes);
        allocatedBytes += SizeClass.bytes(sizeClass);
        return address;
    }

    /**
     * Keeps {@link #allocate} out of some segments, until the next call or the end of the commit. Meanwhile allocation
     * neither grows the heap nor uses the reserve.
     *
     * @param segments the numbers of the segments to avoid, or null to lift the restriction
     */
    public void avoidSegments(@Nullable BitSet segments) {
        avoidedSegments = segments;
    }

    /**
     * Frees a block that this commit makes unreachable. Readers that have already reached the block can still read it.
     */
    public void free(long address) {
        assert shard.isLockedByCurrentThread() : "used outside its commit";
        long block = allocator.free(address);
        freed.addLong(block);
        freedBytes += SizeClass.bytes(Allocator.sizeClassOf(block));
    }

    /** Returns whether the block is fresh: this commit allocated it, so no reader can see it. */
    public boolean isFresh(long block) {
        return fresh.get(block) != WordMap.ABSENT;
    }

    /** Writes immutable bytes into a fresh block. */
    public void write(long address, byte[] from, int offset, int length) {
        medium.write(address, from, offset, length);
    }

    /** Sets a word of a fresh block. */
    public void initialise(long address, long value) {
        CheckedWord.store(medium, address, value);
    }

    /** Copies words into a fresh block, from a block in which no commit has ever {@linkplain #set set} a word. */
    public void copyWords(long from, long to, int count) {
        CheckedWord.copy(medium, from, to, count);
    }

    /**
     * Sets a word that readers can reach. When the commit is applied, its words are stored in the order in which they
     * were first set, so readers see them change in that order.
     */
    public void set(long address, long value) {
        assert shard.isLockedByCurrentThread() : "used outside its commit";
        words.put(address, value);
    }

    /** Returns the bytes that this commit has allocated so far minus the bytes that it has freed. May be negative. */
    public long growthBytes() {
        return allocatedBytes - freedBytes;
    }

    public long allocatedBytes() {
        return allocatedBytes;
    }

    /** Returns whether the heap has few free pages besides its reserve. */
    public boolean isSpaceShort() {
        return !allocator.pool.hasPlenty();
    }

    /** Whether a block lies in a page that {@link Shard#beginEvacuation} chose, and should be copied and freed. */
    public boolean shouldMove(long block) {
        return allocator.isEvacuating(block);
    }

    void begin(Priority value) {
        assert fresh.size() == 0 && freed.isEmpty() : "the previous commit was neither finished nor abandoned";
        priority = value;
    }

    /** Builds the commit and appends it to the journal. Returns its ticket, or 0 if the commit changes nothing. */
    long buildAndFinish(Consumer<Commit> build, Journal journal, PendingFrees pendingFrees) {
        try {
            build.accept(this);
            PendingFault.raise();
            return finish(journal, pendingFrees);
        } catch (InternalError error) {
            for (int i = 0; i < fresh.size(); i++) {
                if (!isReadable(i)) {
                    throw unreadable(fresh.address(i), error);
                }
            }
            throw error;
        }
    }

    private boolean isReadable(int freshBlock) {
        return MemoryFault.isReadable(medium, fresh.address(freshBlock), (int) fresh.value(freshBlock));
    }

    private long finish(Journal journal, PendingFrees pendingFrees) {
        if (growthBytes() != 0) {
            long used = Layout.usedBytes(shard.number());
            words.put(used, words.get(used) + growthBytes());
        }
        if (words.building().size() == 0) {
            reset();
            return 0;
        }
        long ticket = journal.append(words.building(), fresh, priority);
        if (journal.applied() < ticket) {
            words.keepUntil(ticket);
        }
        for (int i = 0; i < freed.size(); i++) {
            pendingFrees.add(freed.getLong(i), ticket);
        }
        reset();
        return ticket;
    }

    /**
     * Discards the commit: the blocks that it freed stay allocated, and the blocks that it allocated become free. A
     * page that holds an unreadable fresh block is quarantined.
     */
    void abandon() {
        words.building().clear();
        freed.forEachOrderedLong(allocator::unhold);
        for (int i = 0; i < fresh.size(); i++) {
            if (!isReadable(i)) {
                allocator.quarantine(Layout.pageOf(fresh.address(i)), SizeClass.forLength((int) fresh.value(i)));
            }
        }
        // Visit each page only once: the first visit may give the page back to the pool, from which another shard may
        // take it at once.
        IntHashSet visitedPages = new IntHashSet();
        for (int i = 0; i < fresh.size(); i++) {
            int page = Layout.pageOf(fresh.address(i));
            if (visitedPages.add(page)) {
                allocator.relistOrGiveBack(page, SizeClass.forLength((int) fresh.value(i)));
            }
        }
        reset();
    }

    private void reset() {
        words.building().clear();
        fresh.clear();
        freed.clear();
        allocatedBytes = 0;
        freedBytes = 0;
        avoidedSegments = null;
    }
}
