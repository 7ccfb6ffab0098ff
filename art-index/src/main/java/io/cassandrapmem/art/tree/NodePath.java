package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.View;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The nodes from a root down to a position in its tree, and the edge taken from each node. {@link TreeEdit} and
 * {@link Cursor} both start from {@link #locate}. The path is a stack in arrays, so a tree that is as deep as its keys
 * are long needs no recursion.
 *
 * <p>The first {@link #length} elements of the three arrays are valid, and the depths of those nodes strictly increase.
 *
 * <p>Not thread-safe: a path belongs to one edit, cursor or lookup.
 */
final class NodePath {
    private static final int INITIAL_DEPTH = 8;
    /**
     * A reader can find a node without children while a commit's words are being applied, but only briefly. A node that
     * is still empty after this many attempts is reported as damage.
     */
    private static final int EMPTY_NODE_RETRIES = 1_000_000;

    private final View view;
    long[] nodes = new long[INITIAL_DEPTH];
    long[] headers = new long[INITIAL_DEPTH];
    int[] edges = new int[INITIAL_DEPTH];
    int length;

    /**
     * The reference at the last edge of the path, or the root if the path is empty. After {@link #locate} it is the
     * key's own leaf, a node or leaf from whose keys the key diverges, or {@link Ref#NONE}.
     */
    long below;
    /** The located key's entry, as {@link Leaf#readHead} returns it, or null if the key is absent. */
    @Nullable
    Entry found;
    /** If the key diverges from the keys under {@link #below}: the index of the first byte that differs. */
    int forkDepth;

    /** If the key diverges from the keys under {@link #below}: the edge that all of those keys have at the fork. */
    int forkEdge;

    NodePath(View view) {
        this.view = view;
    }

    /**
     * Looks up a key without recording a path. If the leaf is a chain, reads the value only if it has at most
     * {@code maxValueBytes}.
     *
     * @return the entry, or null if the key is absent
     */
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

    /**
     * Descends to where a key is, or would be inserted, and sets {@link #below}, {@link #found} and the fork. The path
     * must be new.
     */
    void locate(long root, byte[] key) {
        assert length == 0 && found == null : "the path is not new";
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
        // Every leaf under the last node has the key bytes that the path skipped, so any of them serves as a sample.
        Entry sample = Leaf.readHead(view, below != Ref.NONE ? below : anyLeafUnderLast());
        forkDepth = sample.mismatch(key);
        if (forkDepth < 0) {
            // If the descent found no leaf but the sample has the key, a writer has just added the key. A concurrent
            // reader may treat it as absent.
            found = below == Ref.NONE ? null : sample;
            return;
        }
        forkEdge = sample.edge(forkDepth);
        while (depth() > forkDepth) {
            below = nodes[--length];
        }
    }

    /** Appends a node and the edge taken from it to the path, and returns the node's header. */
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

    /** Returns the depth of the last node, or -1 if the path is empty. */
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

    /**
     * Returns a node's header, after checking that the node is deeper than its parent. The check ensures that every
     * descent terminates, even in a damaged heap.
     */
    static long headerBelow(View view, long node, int parentDepth) {
        long header = Node.header(view, node);
        if (Node.depth(header) <= parentDepth) {
            throw view.damage(Ref.address(node), "a node is no deeper than its parent");
        }
        return header;
    }
}
