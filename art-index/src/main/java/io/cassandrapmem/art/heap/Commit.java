package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.medium.PendingFault;
import java.util.BitSet;
import java.util.function.Consumer;
import org.agrona.collections.IntHashSet;
import org.agrona.collections.LongArrayList;
import org.jspecify.annotations.Nullable;

/**
 * One atomic change to a shard, while it is being built. New blocks are written in place, where nothing can reach them;
 * changes to words that readers can reach are only noted. So a commit that is abandoned, by an exception or by a crash,
 * leaves nothing to undo. Valid only inside {@link Shard#commit} or {@link Shard#submit}.
 */
public final class Commit extends View {
    public static final int MAX_BLOCK_BYTES = SizeClass.MAX_BYTES;
    /** Every block's address is a multiple of this. */
    public static final int ALIGNMENT_BYTES = SizeClass.GRAIN_BYTES;

    public static final long MAX_WORD = (1L << CheckedWord.VALUE_BITS) - 1;

    private final PendingWords words;
    private final Allocator allocator;
    /** The length of each new block. */
    private final WordMap fresh = new WordMap();

    private final LongArrayList freed = new LongArrayList();
    private Priority priority = Priority.WRITE;
    private long growthBytes;
    private @Nullable BitSet avoided;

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
     * Returns the address of a new block, all of which must be written before the commit ends.
     *
     * @throws HeapFullException if there is no room
     */
    public long allocate(int lengthBytes) {
        if (lengthBytes < 1 || lengthBytes > MAX_BLOCK_BYTES) {
            throw new IllegalArgumentException("No block has " + lengthBytes + " bytes");
        }
        int sizeClass = SizeClass.holding(lengthBytes);
        long address = avoided == null
                ? allocator.allocate(sizeClass, priority)
                : allocator.allocateOutside(avoided, sizeClass);
        fresh.put(address, lengthBytes);
        growthBytes += SizeClass.bytes(sizeClass);
        return address;
    }

    /**
     * Until the next call or the end of the commit, {@link #allocate} gives no block in these segments, and neither grows the heap
     * nor uses its reserve. Null ends that.
     */
    public void avoidSegments(@Nullable BitSet segments) {
        avoided = segments;
    }

    /** Frees a block that this commit makes unreachable. Readers that have reached it already can go on. */
    public void free(long address) {
        long block = allocator.free(address);
        freed.addLong(block);
        growthBytes -= SizeClass.bytes(Allocator.sizeClassOf(block));
    }

    /** Whether this commit allocated the block, so that no reader can see it. */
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

    /** Sets a word that readers can reach. They see the words of a commit change in the order they were first set. */
    public void set(long address, long value) {
        words.put(address, value);
    }

    /** What this commit has allocated so far, less what it has freed. */
    public long growthBytes() {
        return growthBytes;
    }

    /** Whether a block lies in a page that {@link Shard#beginEvacuation} chose, and should be copied and freed. */
    public boolean shouldMove(long block) {
        return allocator.isEvacuating(block);
    }

    void begin(Priority value) {
        priority = value;
    }

    /** Builds the commit and hands it to the journal; returns zero if it changes nothing. */
    long buildAndFinish(Consumer<Commit> build, Journal journal, PendingFrees limbo) {
        try {
            build.accept(this);
            PendingFault.raise();
            return finish(journal, limbo);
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

    private long finish(Journal journal, PendingFrees limbo) {
        if (growthBytes != 0) {
            long used = Layout.usedBytes(shard.number());
            words.put(used, words.get(used) + growthBytes);
        }
        if (words.building().size() == 0) {
            return 0;
        }
        long ticket = journal.append(words.building(), fresh, priority);
        if (journal.applied() < ticket) {
            words.keepUntil(ticket);
        }
        for (int i = 0; i < freed.size(); i++) {
            limbo.add(freed.getLong(i), ticket);
        }
        reset();
        return ticket;
    }

    void abandon() {
        words.building().clear();
        freed.forEachOrderedLong(allocator::unhold);
        for (int i = 0; i < fresh.size(); i++) {
            if (!isReadable(i)) {
                allocator.condemn(Layout.pageOf(fresh.address(i)), SizeClass.holding((int) fresh.value(i)));
            }
        }
        // Once only for each page: settling may hand it to another shard.
        IntHashSet settled = new IntHashSet();
        for (int i = 0; i < fresh.size(); i++) {
            int page = Layout.pageOf(fresh.address(i));
            if (settled.add(page)) {
                allocator.settle(page, SizeClass.holding((int) fresh.value(i)));
            }
        }
        reset();
    }

    private void reset() {
        words.building().clear();
        fresh.clear();
        freed.clear();
        growthBytes = 0;
        avoided = null;
    }
}
