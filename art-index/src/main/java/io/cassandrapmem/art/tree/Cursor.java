package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.View;
import org.jspecify.annotations.Nullable;

/**
 * Iterates over a tree's entries in ascending or descending key order. It is valid for as long as its view is open.
 *
 * <p>While a writer changes the tree, the cursor returns every key that is present throughout the scan exactly once and
 * in order. It may or may not return a key that is added or removed during the scan.
 *
 * <p>Not thread-safe: only one thread at a time may use a cursor.
 */
public final class Cursor {
    private final View view;
    private final NodePath path;
    private boolean forward;
    /** The node or leaf to visit before the last node of the path advances to its next edge, or {@link Ref#NONE}. */
    private long pending;

    Cursor(View view, long root, Scan scan) {
        this.view = view;
        this.forward = scan.forward;
        this.path = new NodePath(view);
        this.pending = scan.start == null ? root : seek(root, scan.start, scan.inclusive);
    }

    /**
     * Positions the path at {@code start}. Returns the node or leaf at the end of the path if its keys belong to the
     * scan, or else {@link Ref#NONE}.
     */
    private long seek(long root, byte[] start, boolean inclusive) {
        path.locate(root, start);
        if (path.below == Ref.NONE) {
            return Ref.NONE;
        }
        boolean ahead = path.found != null ? inclusive : (path.forkEdge > Node.edge(start, path.forkDepth)) == forward;
        return ahead ? path.below : Ref.NONE;
    }

    /** Returns the next entry, or null after the last. */
    public @Nullable Entry next() {
        return next(Tree.MAX_VALUE_BYTES);
    }

    /**
     * As {@link #next()}, but in bounded time: an entry whose value is longer than {@code maxValueBytes} may be
     * returned {@linkplain Entry#isWhole without its value}.
     */
    public @Nullable Entry next(int maxValueBytes) {
        // If the scan begins at a key that is present, the seek has already read the start of that key's leaf.
        Entry sought = pending == path.below && pending != Ref.NONE ? path.found : null;
        long leaf = nextLeaf();
        if (sought != null) {
            return sought.storedValueLength() > maxValueBytes ? sought : sought.whole(view);
        }
        return leaf == Ref.NONE ? null : Leaf.read(view, leaf, maxValueBytes);
    }

    /**
     * Makes the cursor go on in the other direction, from the entry that it has returned last. That saves a second
     * search. The last call of {@link #next} must have returned an entry.
     */
    public void turnAround() {
        forward = !forward;
    }

    /** Returns the next key, or null after the last. Reads only the start of a large value. */
    public byte @Nullable [] nextKey() {
        long leaf = nextLeaf();
        return leaf == Ref.NONE ? null : Leaf.readHead(view, leaf).key();
    }

    /** Returns the reference of the next leaf, or {@link Ref#NONE} after the last. */
    long nextLeaf() {
        while (pending != Ref.NONE || path.length > 0) {
            long ref = pending;
            pending = Ref.NONE;
            if (Ref.isLeaf(ref)) {
                return ref;
            }
            if (ref != Ref.NONE) {
                path.push(ref, forward ? Node.BEFORE_FIRST : Node.AFTER_LAST);
            }
            int last = --path.length;
            long child = Node.neighbour(view, path.nodes[last], path.headers[last], path.edges[last], forward);
            if (child != Node.NO_CHILD) {
                path.edges[path.length++] = Node.edgeOf(child);
                pending = Node.refOf(child);
            }
        }
        return Ref.NONE;
    }

    /** Returns the nodes above the leaf that was returned last. */
    NodePath path() {
        return path;
    }
}
