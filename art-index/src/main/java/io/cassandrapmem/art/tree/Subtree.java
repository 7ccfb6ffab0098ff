package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import org.jspecify.annotations.Nullable;

/**
 * An immutable tree that is attached to an entry. A change returns a new version, which shares the unchanged blocks
 * with the old version, and frees the old version's other blocks. The changes to all of an entry's subtrees take effect
 * together, when the entry is put. A reader that holds an old version has a snapshot for as long as its view is open.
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

    /** Returns the total size of the subtree's blocks. */
    public long sizeBytes() {
        return sizeBytes;
    }

    public @Nullable Entry get(View view, byte[] key) {
        return NodePath.find(view, root, key, Tree.MAX_VALUE_BYTES);
    }

    /**
     * Looks up a key in bounded time: an entry whose value is longer than {@code maxValueBytes} may be returned
     * {@linkplain Entry#isWhole without its value}.
     *
     * @return the entry, or null if the key is absent
     */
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

    /** Removes all entries in constant time, by adding the subtree to the shard's garbage list. */
    public Subtree clear(Commit commit) {
        GarbageList.add(commit, root);
        return EMPTY;
    }

    private Subtree changed(Commit commit, long growthBefore, long newRoot) {
        return new Subtree(newRoot, sizeBytes + commit.growthBytes() - growthBefore);
    }
}
