package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;

/** Reads a shard's blocks. A reader's view shows what is committed; a commit's also shows what it has changed. */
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
     * The 48-bit value of a mutable word.
     *
     * @throws HeapDamagedException if it fails its check bits
     */
    public long word(long address) {
        return CheckedWord.load(medium, address);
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

    /** The exception for a block that fails its reader's own check. */
    public final HeapDamagedException damage(long address, String finding) {
        return MemoryFault.damage(medium, address, finding);
    }

    /**
     * The exception for a block that the device cannot read. The JVM reports that at or after an unchecked load, and at the
     * latest in {@link #damage}, so the reader catches the error around both its loads and its check.
     */
    public final HeapDamagedException unreadable(long address, InternalError fault) {
        return MemoryFault.unreadable(medium.placeOf(address), fault);
    }
}
