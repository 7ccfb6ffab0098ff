package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;

/**
 * Encodes references. A reference to a node or a leaf has 40 bits: the block's address in units of the block alignment,
 * followed by one bit that is set for a leaf.
 */
final class Ref {
    static final int BITS = 40;
    static final long MASK = (1L << BITS) - 1;
    static final long NONE = 0;

    private Ref() {}

    static long toNode(long address) {
        assert address % Commit.ALIGNMENT_BYTES == 0 : "unaligned block";
        return (address / Commit.ALIGNMENT_BYTES) << 1;
    }

    static long toLeaf(long address) {
        return toNode(address) | 1;
    }

    static boolean isLeaf(long ref) {
        return (ref & 1) != 0;
    }

    static long address(long ref) {
        return (ref >>> 1) * Commit.ALIGNMENT_BYTES;
    }
}
