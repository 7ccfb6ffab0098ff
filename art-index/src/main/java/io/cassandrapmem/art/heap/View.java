package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import java.util.OptionalLong;

/**
 * Reads a shard's blocks. A {@link Pin} or a {@link Lease} shows the commits that have been applied. A {@link Commit}
 * also shows its own changes, and those of the shard's earlier commits that are not durable yet.
 */
public abstract class View {
    final Shard shard;
    final Medium medium;

    View(Shard shard) {
        this.shard = shard;
        this.medium = shard.medium;
    }

    public final Shard shard() {
        return shard;
    }

    /**
     * Returns the 48-bit value of a mutable word.
     *
     * @throws HeapDamagedException if the word fails its check bits or cannot be read
     */
    public long word(long address) {
        return CheckedWord.load(medium, address);
    }

    /** As {@link #word}, for eight bytes that need not be a word, and that no pending commit changes. */
    public final OptionalLong tryWord(long address) {
        long word = rawLong(address);
        long value = CheckedWord.uncheckedValue(word);
        return CheckedWord.seal(address, value) == word ? OptionalLong.of(value) : OptionalLong.empty();
    }

    /** Eight immutable bytes, unchecked, in little-endian order. */
    public final long rawLong(long address) {
        return medium.getLong(address);
    }

    /** Copies immutable bytes, unchecked. */
    public final void read(long address, byte[] into, int offset, int length) {
        medium.read(address, into, offset, length);
    }

    /** The number of the segment that holds a block. */
    public final int segmentOf(long address) {
        return Layout.segmentOf(address, medium.firstExtents());
    }

    /** Returns the exception to throw for a block that fails a check made by the caller, such as a checksum. */
    public final HeapDamagedException damage(long address, String finding) {
        return MemoryFault.damage(medium, address, finding);
    }

    /**
     * Returns the exception to throw for a block that the device cannot read. The JVM reports such a block by an
     * {@link InternalError} at or after an unchecked load, and at the latest in {@link #damage}. So the caller must
     * catch the error around both its loads and its check.
     */
    public final HeapDamagedException unreadable(long address, InternalError fault) {
        return MemoryFault.unreadable(medium.placeOf(address), fault);
    }
}
