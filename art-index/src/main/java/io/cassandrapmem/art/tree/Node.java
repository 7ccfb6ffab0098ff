package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import java.util.Arrays;

/**
 * Reads and writes inner nodes. A node consists of checked words, so adding, changing or removing a child is a single
 * store that readers see atomically.
 *
 * <pre>
 * word 0   header: depth, capacity
 * word 1   the leaf whose key ends at this depth, if any
 * word 2…  4, 16, 64 or 256 slots: key byte, reference
 * </pre>
 *
 * <p>Paths are compressed by not storing them. A node holds only its <b>depth</b>, the index of the key byte that
 * distinguishes its children. The key bytes that a descent skips are compared at the leaf. Node sizes are therefore
 * independent of the keys, and a node is never copied because a node above it is added or removed.
 *
 * <p>The slots form a hash table on the key byte, with linear probing; with 256 slots this is direct indexing. A slot
 * stays assigned to its key byte even after its child is removed. A concurrent reader's probe therefore never ends
 * early, and never finds the same byte in two slots. A node that runs out of slots is replaced by a copy.
 *
 * <p>An <b>edge</b> is a key byte or {@link #END}. A <b>child</b> is an edge and a reference packed into one long, so
 * that children sort by edge.
 */
final class Node {
    /** The edge of a key that has no byte at the node's depth. It sorts first. */
    static final int END = -1;

    static final int BEFORE_FIRST = -2;
    static final int AFTER_LAST = 256;
    static final long NO_CHILD = 0;
    static final int HEADER_WORDS = 2;

    private static final int[] CAPACITIES = {4, 16, 64, 256};
    /**
     * For each capacity, the most children that a new node is given. A node of 64 slots is not filled, to keep probes
     * short.
     */
    private static final int[] MAX_CHILDREN = {4, 16, 48, 256};
    /**
     * For each capacity, the number of children at or below which a removal replaces the node. Each limit is less than
     * {@link #MAX_CHILDREN} of the next smaller capacity, so that a node does not alternate between two sizes.
     */
    private static final int[] TOO_FEW_CHILDREN = {1, 3, 12, 36};

    /** The capacity at which the key byte is the slot index. */
    private static final int DIRECT = 256;
    /** An in-place insert that needs more probes than this replaces the node instead. */
    private static final int MAX_PROBES = 16;

    private static final int CAPACITY_BITS = 16;
    private static final long NEVER_USED = 0;
    /** The reference in a slot whose child was removed. It cannot be mistaken for a leaf: no leaf is at address 0. */
    private static final long REMOVED = Ref.toLeaf(0);

    private Node() {}

    static long header(View view, long node) {
        return view.word(Ref.address(node));
    }

    /** Returns the length of the node in a block of any kind, or 0 if the block holds no intact node. */
    static int lengthAt(View view, long block) {
        int capacity = capacity(view.tryWord(block).orElse(0));
        return Arrays.binarySearch(CAPACITIES, capacity) < 0 ? 0 : (HEADER_WORDS + capacity) * Long.BYTES;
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

    /** Returns the reference at an edge, or {@link Ref#NONE} if the node has no child there. */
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

    /** Returns the child in a slot, or {@link #NO_CHILD}. Index -1 is the slot of {@link #END}. */
    static long childAt(View view, long node, int index) {
        long slot = view.word(slot(node, index));
        if (slot == NEVER_USED || refOf(slot) == REMOVED) {
            return NO_CHILD;
        }
        return index == END ? slot : child((int) (slot >>> Ref.BITS), refOf(slot));
    }

    /**
     * Returns the child whose edge is the nearest after {@code edge} (before it, if {@code forward} is false), or
     * {@link #NO_CHILD}.
     */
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

    /**
     * Sets a child, or removes it if {@code ref} is {@link Ref#NONE}, by changing one word.
     *
     * @return false if nothing was changed and the caller must {@link #replace} the node, because no slot is available
     *     or too few children would remain
     */
    static boolean setInPlace(Commit commit, long node, long header, int edge, long ref) {
        assert edge >= END && edge < AFTER_LAST : "not an edge";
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

    /**
     * Frees a node, and creates a copy in which one child is set, or removed if {@code ref} is {@link Ref#NONE}.
     *
     * @return the reference that takes the node's place: the copy, or the remaining child if only one remains
     */
    static long replace(Commit commit, long node, long header, int edge, long ref) {
        assert edge >= END && edge < AFTER_LAST : "not an edge";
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

    /**
     * As {@link #replace}, for a node of a {@link Subtree}, which is never changed in place. Faster if the node has a
     * slot for the edge already.
     */
    static long replaceUnchanged(Commit commit, long node, long header, int edge, long ref) {
        long slot = ref == Ref.NONE || edge == END ? 0 : slotFor(commit, node, header, edge);
        if (slot == 0 || commit.word(slot) == NEVER_USED) {
            return replace(commit, node, header, edge, ref);
        }
        int words = HEADER_WORDS + capacity(header);
        long copy = commit.allocate(words * Long.BYTES);
        commit.copyWords(Ref.address(node), copy, words);
        commit.initialise(copy + slot - Ref.address(node), slotValue(edge, ref));
        commit.free(Ref.address(node));
        return Ref.toNode(copy);
    }

    /** Creates the smallest node that suits the first {@code count} children, and returns its reference. */
    static long create(Commit commit, int depth, long[] children, int count) {
        int size = 0;
        while (size < CAPACITIES.length - 1 && count > MAX_CHILDREN[size]) {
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

    /**
     * Returns the address of the slot that is assigned to an edge, or of the unused slot that the edge may take.
     * Returns 0 if the edge has no slot, and no unused slot is within {@link #MAX_PROBES} probes.
     */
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

    /** Returns whether too few children would remain after one is removed. */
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
