package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.View;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The nodes from a root down to some place in its tree, and the edge taken from each. Editors and cursors both start from
 * {@link #locate}. It is a stack in arrays, so that a tree as deep as its keys are long needs no recursion.
 */
final class NodePath {
    private static final int INITIAL_DEPTH = 8;
    /** A reader may catch a node between a commit's words with no child at all, but only for a moment. */
    private static final int EMPTY_NODE_RETRIES = 1_000_000;

    private final View view;
    long[] nodes = new long[INITIAL_DEPTH];
    long[] headers = new long[INITIAL_DEPTH];
    int[] edges = new int[INITIAL_DEPTH];
    int length;

    /** What hangs on the last edge: the key's own leaf, something that the key forks off from, or nothing. */
    long below;
    /** The head of the key's own entry, if it has one. */
    @Nullable
    Entry found;
    /** If the key forks off from what is {@link #below}: at which depth, and the edge that all of that takes there. */
    int forkDepth;

    int forkEdge;

    NodePath(View view) {
        this.view = view;
    }

    /** Looks a key up without keeping a trail. A value of several blocks is read only if it has at most so many bytes. */
    static @Nullable Entry find(View view, long root, byte[] key, int maxValueBytes) {
        long ref = root;
        int depth = -1;
        while (ref != Ref.NONE && !Ref.isLeaf(ref)) {
            long header = headerBelow(view, ref, depth);
            depth = Node.depth(header);
            ref = depth > key.length ? Ref.NONE : Node.follow(view, ref, header, Node.edge(key, depth));
        }
        Entry head = ref == Ref.NONE ? null : Leaf.readHead(view, ref);
        if (head == null || head.mismatch(key) >= 0) {
            return null;
        }
        return head.storedValueLength() > maxValueBytes ? head : head.whole(view);
    }

    /** Goes to where a key is, or would be. */
    void locate(long root, byte[] key) {
        boolean skipped = false;
        below = root;
        while (below != Ref.NONE && !Ref.isLeaf(below)) {
            int parentDepth = depth();
            long node = below;
            long header = push(node, Node.BEFORE_FIRST);
            int depth = Node.depth(header);
            skipped |= depth > parentDepth + 1;
            edges[length - 1] = Node.edge(key, depth);
            below = depth > key.length ? Ref.NONE : Node.follow(view, node, header, edges[length - 1]);
        }
        if (below == Ref.NONE && !skipped && depth() <= key.length) {
            return;
        }
        // Any leaf under the last node has all the bytes that the trail skipped.
        Entry witness = Leaf.readHead(view, below != Ref.NONE ? below : anyLeafUnderLast());
        forkDepth = witness.mismatch(key);
        if (forkDepth < 0) {
            // With nothing below, the key was added a moment ago, and a reader may as well not have seen it.
            found = below == Ref.NONE ? null : witness;
            return;
        }
        forkEdge = witness.edge(forkDepth);
        while (depth() > forkDepth) {
            below = nodes[--length];
        }
    }

    /** Steps into a node, and returns its header. */
    long push(long node, int edge) {
        long header = headerBelow(view, node, depth());
        if (length == nodes.length) {
            nodes = Arrays.copyOf(nodes, 2 * length);
            headers = Arrays.copyOf(headers, 2 * length);
            edges = Arrays.copyOf(edges, 2 * length);
        }
        nodes[length] = node;
        headers[length] = header;
        edges[length++] = edge;
        return header;
    }

    private int depth() {
        return length == 0 ? -1 : Node.depth(headers[length - 1]);
    }

    private long anyLeafUnderLast() {
        long ref = nodes[length - 1];
        int depth = depth() - 1;
        while (!Ref.isLeaf(ref)) {
            long header = headerBelow(view, ref, depth);
            depth = Node.depth(header);
            ref = Node.refOf(anyChild(ref, header));
        }
        return ref;
    }

    private long anyChild(long node, long header) {
        for (int attempt = 0; attempt < EMPTY_NODE_RETRIES; attempt++) {
            for (int index = Node.END; index < Node.capacity(header); index++) {
                long child = Node.childAt(view, node, index);
                if (child != Node.NO_CHILD) {
                    return child;
                }
            }
            LockSupport.parkNanos(1);
        }
        throw view.damage(Ref.address(node), "a node has no children");
    }

    /** Depths only grow on the way down, which is what makes every descent end, whatever the heap holds. */
    static long headerBelow(View view, long node, int parentDepth) {
        long header = Node.header(view, node);
        if (Node.depth(header) <= parentDepth) {
            throw view.damage(Ref.address(node), "a node is no deeper than its parent");
        }
        return header;
    }
}
