package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import org.jspecify.annotations.Nullable;

/**
 * One change to the entry of one key. In place, it ends in a single word of a node that readers can reach. Copy-on-write,
 * it replaces every such node up to the root, and whoever holds the old root sees nothing of it.
 */
final class TreeEdit {
    private final Commit commit;
    private final boolean copyOnWrite;
    private final long root;
    private final byte[] key;
    private final NodePath trail;

    TreeEdit(Commit commit, long root, boolean copyOnWrite, byte[] key) {
        this.commit = commit;
        this.copyOnWrite = copyOnWrite;
        this.root = root;
        this.key = key;
        this.trail = new NodePath(commit);
        trail.locate(root, key);
    }

    /** The key and subtrees of the entry that is there now. */
    @Nullable
    Entry existing() {
        return trail.found;
    }

    /** Returns the new root. */
    long put(byte[] value, Subtree[] subtrees) {
        return put(Leaf.write(commit, key, value, subtrees));
    }

    /** The same with a leaf that this commit has written for the key. */
    long put(long leaf) {
        if (trail.found != null) {
            freeLeaf(trail.found);
        } else if (trail.below != Ref.NONE) {
            long[] children = {
                Node.child(trail.forkEdge, trail.below), Node.child(Node.edge(key, trail.forkDepth), leaf)
            };
            return link(Node.create(commit, trail.forkDepth, children, children.length));
        }
        return link(leaf);
    }

    /** Returns the new root. The entry's subtrees are the caller's to discard. */
    long remove() {
        if (trail.found == null) {
            return root;
        }
        freeLeaf(trail.found);
        return link(Ref.NONE);
    }

    private void freeLeaf(Entry head) {
        if (head.isOneBlock()) {
            // It was checked a moment ago, and need not be read again.
            commit.free(Ref.address(trail.below));
        } else {
            Leaf.forEachBlock(commit, trail.below, commit::free);
        }
    }

    /** Hangs something on the trail's last edge. On the way up it also moves the nodes that lie in a page being emptied. */
    private long link(long ref) {
        long child = ref;
        boolean changed = true;
        for (int level = trail.length - 1; level >= 0; level--) {
            long node = trail.nodes[level];
            long address = Ref.address(node);
            boolean stays = !commit.shouldMove(address) && (!copyOnWrite || commit.isFresh(address));
            if (stays && (!changed || Node.setInPlace(commit, node, trail.headers[level], trail.edges[level], child))) {
                child = node;
                changed = false;
            } else {
                child = Node.replace(commit, node, trail.headers[level], trail.edges[level], child);
                changed = true;
            }
        }
        return child;
    }
}
