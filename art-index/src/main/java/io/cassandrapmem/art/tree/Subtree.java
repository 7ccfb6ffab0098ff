package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import org.jspecify.annotations.Nullable;

/**
 * An immutable tree that hangs on an entry. A change returns a new one that shares what it can, and frees the rest of the
 * old one; it takes effect, with all other changes to the entry's subtrees, when the entry is put. A reader that holds the
 * old one keeps a snapshot for as long as its view is open.
 */
public final class Subtree {
    public static final Subtree EMPTY = new Subtree(Ref.NONE, 0);
    static final Subtree[] NONE = {};

    final long root;
    private final long sizeBytes;

    Subtree(long root, long sizeBytes) {
        this.root = root;
        this.sizeBytes = sizeBytes;
    }

    public boolean isEmpty() {
        return root == Ref.NONE;
    }

    /** The size of its blocks. */
    public long sizeBytes() {
        return sizeBytes;
    }

    public @Nullable Entry get(View view, byte[] key) {
        return NodePath.find(view, root, key, Tree.MAX_VALUE_BYTES);
    }

    /** Takes a bounded time: an entry with a larger value may come back {@linkplain Entry#isWhole without it}. */
    public @Nullable Entry get(View view, byte[] key, int maxValueBytes) {
        return NodePath.find(view, root, key, maxValueBytes);
    }

    public Cursor cursor(View view, Scan scan) {
        return new Cursor(view, root, scan);
    }

    public Subtree put(Commit commit, byte[] key, byte[] value) {
        long before = commit.growthBytes();
        return changed(commit, before, new TreeEdit(commit, root, true, key).put(value, NONE));
    }

    public Subtree remove(Commit commit, byte[] key) {
        long before = commit.growthBytes();
        return changed(commit, before, new TreeEdit(commit, root, true, key).remove());
    }

    /** Drops all entries at a constant cost, by way of the garbage list. */
    public Subtree clear(Commit commit) {
        GarbageList.add(commit, root);
        return EMPTY;
    }

    private Subtree changed(Commit commit, long growthBefore, long newRoot) {
        return new Subtree(newRoot, sizeBytes + commit.growthBytes() - growthBefore);
    }
}
