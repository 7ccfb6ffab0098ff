package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import java.util.Arrays;

/**
 * An inner node: checked words, so that adding, changing or removing a child is one store that readers see whole.
 *
 * <pre>
 * word 0   header: depth, capacity
 * word 1   the leaf whose key ends at this depth, if any
 * word 2…  4, 16, 64 or 256 slots: key byte, reference
 * </pre>
 *
 * <p>Paths are compressed by leaving them out. A node holds only its <b>depth</b>, the index of the key byte that tells its
 * children apart; the bytes skipped on the way are compared at the leaf. So nodes have fixed sizes whatever the keys, and
 * none is copied because a node above it comes or goes.
 *
 * <p>Slots are a hash table on the key byte, with linear probing, which at 256 slots is plain indexing. A slot that has been
 * given to a byte keeps it, even when its child is removed: a reader's probe never ends early, and never meets a byte
 * twice. A node that runs out of slots is replaced by a copy.
 *
 * <p>An <b>edge</b> is a key byte or {@link #END}; a <b>child</b> is an edge and a reference in one long, ordered by edge.
 */
final class Node {
    /** The edge of a key that has no byte at the node's depth. It sorts first. */
    static final int END = -1;

    static final int BEFORE_FIRST = -2;
    static final int AFTER_LAST = 256;
    static final long NO_CHILD = 0;
    static final int HEADER_WORDS = 2;

    private static final int[] CAPACITIES = {4, 16, 64, 256};
    /** The most children a copy puts into each size. 64 slots are not filled, to keep probes short. */
    private static final int[] MOST_CHILDREN = {4, 16, 48, 256};
    /** A node with so few children left is replaced. The gaps to the row above keep it from flapping. */
    private static final int[] TOO_FEW_CHILDREN = {1, 3, 12, 36};

    private static final int DIRECT = 256;
    private static final int MAX_PROBES = 16;
    private static final int CAPACITY_BITS = 16;
    private static final long NEVER_USED = 0;
    /** No leaf lies at address zero. */
    private static final long REMOVED = Ref.toLeaf(0);

    private Node() {}

    static long header(View view, long node) {
        return view.word(Ref.address(node));
    }

    static int depth(long header) {
        return (int) (header >>> CAPACITY_BITS);
    }

    static int capacity(long header) {
        return (int) header & ((1 << CAPACITY_BITS) - 1);
    }

    static int edge(byte[] key, int depth) {
        return depth < key.length ? key[depth] & 0xFF : END;
    }

    static long child(int edge, long ref) {
        return (edge + 1L) << Ref.BITS | ref;
    }

    static int edgeOf(long child) {
        return (int) (child >>> Ref.BITS) - 1;
    }

    static long refOf(long child) {
        return child & Ref.MASK;
    }

    /** The reference along an edge, or none. */
    static long follow(View view, long node, long header, int edge) {
        if (edge == END) {
            return view.word(endSlot(node));
        }
        int capacity = capacity(header);
        for (int probe = 0; probe < capacity; probe++) {
            long slot = view.word(slot(node, (edge + probe) & (capacity - 1)));
            if (slot == NEVER_USED) {
                break;
            }
            if (slot >>> Ref.BITS == edge) {
                return refOf(slot) == REMOVED ? Ref.NONE : refOf(slot);
            }
        }
        return Ref.NONE;
    }

    /** The child in a slot, where slot -1 is that of {@link #END}. */
    static long childAt(View view, long node, int index) {
        long slot = view.word(slot(node, index));
        if (slot == NEVER_USED || refOf(slot) == REMOVED) {
            return NO_CHILD;
        }
        return index == END ? slot : child((int) (slot >>> Ref.BITS), refOf(slot));
    }

    /** The child with the nearest edge after, or before, the given one. */
    static long neighbour(View view, long node, long header, int edge, boolean forward) {
        int capacity = capacity(header);
        int step = forward ? 1 : -1;
        if (capacity == DIRECT) {
            for (int index = edge + step; index >= END && index < DIRECT; index += step) {
                long child = childAt(view, node, index);
                if (child != NO_CHILD) {
                    return child;
                }
            }
            return NO_CHILD;
        }
        long nearest = NO_CHILD;
        int least = Integer.MAX_VALUE;
        for (int index = END; index < capacity; index++) {
            long child = childAt(view, node, index);
            int distance = (edgeOf(child) - edge) * step;
            if (child != NO_CHILD && distance > 0 && distance < least) {
                nearest = child;
                least = distance;
            }
        }
        return nearest;
    }

    /** Sets or removes a child by one word. Returns false, having done nothing, if the node should be replaced instead. */
    static boolean setInPlace(Commit commit, long node, long header, int edge, long ref) {
        long slot = edge == END ? endSlot(node) : slotFor(commit, node, header, edge);
        if (slot == 0 || (ref == Ref.NONE && wouldBeSparse(commit, node, header))) {
            return false;
        }
        long value = edge == END ? ref : slotValue(edge, ref == Ref.NONE ? REMOVED : ref);
        if (commit.isFresh(Ref.address(node))) {
            commit.initialise(slot, value);
        } else {
            commit.set(slot, value);
        }
        return true;
    }

    /** Frees a node and returns its successor, with one child set or removed. A lone child succeeds it itself. */
    static long replace(Commit commit, long node, long header, int edge, long ref) {
        long[] children = new long[capacity(header) + 2];
        int count = 0;
        for (int index = END; index < capacity(header); index++) {
            long child = childAt(commit, node, index);
            if (child != NO_CHILD && edgeOf(child) != edge) {
                children[count++] = child;
            }
        }
        if (ref != Ref.NONE) {
            children[count++] = child(edge, ref);
        }
        long successor = count == 1 ? refOf(children[0]) : create(commit, depth(header), children, count);
        commit.free(Ref.address(node));
        return successor;
    }

    /** Makes the smallest node that suits these children. */
    static long create(Commit commit, int depth, long[] children, int count) {
        int size = 0;
        while (size < CAPACITIES.length - 1 && count > MOST_CHILDREN[size]) {
            size++;
        }
        int capacity = CAPACITIES[size];
        long[] words = new long[HEADER_WORDS + capacity];
        words[0] = (long) depth << CAPACITY_BITS | capacity;
        for (int i = 0; i < count; i++) {
            int edge = edgeOf(children[i]);
            int index = edge == END ? END : edge & (capacity - 1);
            while (edge != END && words[HEADER_WORDS + index] != NEVER_USED) {
                index = (index + 1) & (capacity - 1);
            }
            words[HEADER_WORDS + index] = edge == END ? refOf(children[i]) : slotValue(edge, refOf(children[i]));
        }
        return write(commit, words);
    }

    static long write(Commit commit, long[] words) {
        long address = commit.allocate(words.length * Long.BYTES);
        for (int i = 0; i < words.length; i++) {
            commit.initialise(address + (long) i * Long.BYTES, words[i]);
        }
        return Ref.toNode(address);
    }

    static long endSlot(long node) {
        return slot(node, END);
    }

    /** The slot that an edge has, or may take; zero if there is none near enough to its home. */
    private static long slotFor(View view, long node, long header, int edge) {
        int capacity = capacity(header);
        for (int probe = 0; probe < capacity; probe++) {
            long address = slot(node, (edge + probe) & (capacity - 1));
            long slot = view.word(address);
            if (slot == NEVER_USED) {
                return probe < MAX_PROBES ? address : 0;
            }
            if (slot >>> Ref.BITS == edge) {
                return address;
            }
        }
        return 0;
    }

    private static boolean wouldBeSparse(View view, long node, long header) {
        int tooFew = TOO_FEW_CHILDREN[Arrays.binarySearch(CAPACITIES, capacity(header))];
        int left = -1;
        for (int index = END; index < capacity(header) && left <= tooFew; index++) {
            left += childAt(view, node, index) == NO_CHILD ? 0 : 1;
        }
        return left <= tooFew;
    }

    private static long slotValue(int edge, long ref) {
        return (long) edge << Ref.BITS | ref;
    }

    private static long slot(long node, int index) {
        return Ref.address(node) + (long) (HEADER_WORDS + index) * Long.BYTES;
    }
}
