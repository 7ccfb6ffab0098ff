package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import org.jspecify.annotations.Nullable;

/**
 * One change to the entry of one key. An in-place edit ends by changing a single word in a node that readers can reach.
 * A copy-on-write edit instead replaces every reachable node on the path up to the root, so a reader that holds the old
 * root does not see the change.
 *
 * <p>Not thread-safe: the thread that builds the commit uses an instance for one put or remove.
 */
final class TreeEdit {
    final byte[] key;

    private final Commit commit;
    private final boolean copyOnWrite;
    private final long root;
    private final NodePath path;

    TreeEdit(Commit commit, long root, boolean copyOnWrite, byte[] key) {
        this.commit = commit;
        this.copyOnWrite = copyOnWrite;
        this.root = root;
        this.key = key;
        this.path = new NodePath(commit);
        path.locate(root, key);
    }

    /** Returns the key and subtrees of the entry before the edit, or null if the key is absent. */
    @Nullable
    Entry existing() {
        return path.found;
    }

    /** Writes a leaf for the key and inserts it. Returns the new root. */
    long put(byte[] value, Subtree[] subtrees) {
        return put(Leaf.write(commit, key, value, subtrees));
    }

    /** Inserts a leaf that this commit has already written for the key. Returns the new root. */
    long put(long leaf) {
        assert Ref.isLeaf(leaf) : "not a leaf";
        if (path.found != null) {
            freeLeaf(path.found);
        } else if (path.below != Ref.NONE) {
            long[] children = {Node.child(path.forkEdge, path.below), Node.child(Node.edge(key, path.forkDepth), leaf)};
            return link(Node.create(commit, path.forkDepth, children, children.length));
        }
        return link(leaf);
    }

    /** Removes the key, if it is present, and returns the new root. The caller must discard the entry's subtrees. */
    long remove() {
        if (path.found == null) {
            return root;
        }
        freeLeaf(path.found);
        return link(Ref.NONE);
    }

    private void freeLeaf(Entry head) {
        if (head.isOneBlock()) {
            // The block's checksum was verified when the key was located, so the block need not be read again.
            commit.free(Ref.address(path.below));
        } else {
            Leaf.forEachBlock(commit, path.below, commit::free);
        }
    }

    /**
     * Sets the last edge of the path to {@code ref}, and returns the new root. On the way up, also moves each node that
     * is in a page that defragmentation is emptying.
     */
    private long link(long ref) {
        long child = ref;
        boolean changed = true;
        for (int level = path.length - 1; level >= 0; level--) {
            long node = path.nodes[level];
            long address = Ref.address(node);
            boolean stays = !commit.shouldMove(address) && (!copyOnWrite || commit.isFresh(address));
            if (stays && (!changed || Node.setInPlace(commit, node, path.headers[level], path.edges[level], child))) {
                child = node;
                changed = false;
            } else {
                child = copyOnWrite
                        ? Node.replaceUnchanged(commit, node, path.headers[level], path.edges[level], child)
                        : Node.replace(commit, node, path.headers[level], path.edges[level], child);
                changed = true;
            }
        }
        return child;
    }
}
