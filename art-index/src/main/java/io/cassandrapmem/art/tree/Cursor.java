package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.View;
import org.jspecify.annotations.Nullable;

/**
 * Goes through a tree's entries in key order, either way, for as long as its view is open. Beside a writer it gives every
 * key that was there all along, once and in order; of the others it may or may not give each.
 */
public final class Cursor {
    private final View view;
    private final boolean forward;
    private final NodePath trail;
    /** What to visit before the trail's last node goes on to its next edge. */
    private long pending;

    Cursor(View view, long root, Scan scan) {
        this.view = view;
        this.forward = scan.forward;
        this.trail = new NodePath(view);
        this.pending = scan.start == null ? root : seek(root, scan.start, scan.inclusive);
    }

    private long seek(long root, byte[] start, boolean inclusive) {
        trail.locate(root, start);
        if (trail.below == Ref.NONE) {
            return Ref.NONE;
        }
        boolean ahead =
                trail.found != null ? inclusive : (trail.forkEdge > Node.edge(start, trail.forkDepth)) == forward;
        return ahead ? trail.below : Ref.NONE;
    }

    /** The next entry, or null after the last. */
    public @Nullable Entry next() {
        long leaf = nextLeaf();
        return leaf == Ref.NONE ? null : Leaf.read(view, leaf);
    }

    /** Takes a bounded time: an entry with a larger value may come back {@linkplain Entry#isWhole without it}. */
    public @Nullable Entry next(int maxValueBytes) {
        long leaf = nextLeaf();
        return leaf == Ref.NONE ? null : Leaf.read(view, leaf, maxValueBytes);
    }

    /** The next key, without reading all of a large value. */
    public byte @Nullable [] nextKey() {
        long leaf = nextLeaf();
        return leaf == Ref.NONE ? null : Leaf.readHead(view, leaf).key();
    }

    long nextLeaf() {
        while (pending != Ref.NONE || trail.length > 0) {
            long ref = pending;
            pending = Ref.NONE;
            if (Ref.isLeaf(ref)) {
                return ref;
            }
            if (ref != Ref.NONE) {
                trail.push(ref, forward ? Node.BEFORE_FIRST : Node.AFTER_LAST);
            }
            int last = --trail.length;
            long child = Node.neighbour(view, trail.nodes[last], trail.headers[last], trail.edges[last], forward);
            if (child != Node.NO_CHILD) {
                trail.edges[trail.length++] = Node.edgeOf(child);
                pending = Node.refOf(child);
            }
        }
        return Ref.NONE;
    }

    /** The nodes above the leaf that was last returned. */
    NodePath trail() {
        return trail;
    }
}
