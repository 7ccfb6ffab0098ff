package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import org.jspecify.annotations.Nullable;

/**
 * The place of one key in a tree, found once, for a commit that reads the key's entry and then replaces it.
 *
 * <p>A location belongs to the commit that located it. Any put or remove in the same tree makes the location invalid,
 * including the location's own {@link #put}. Changes to other trees and to subtrees do not.
 */
public final class Location {
    private final Tree tree;
    private final Commit commit;
    private final TreeEdit edit;

    Location(Tree tree, Commit commit, byte[] key) {
        this.tree = tree;
        this.commit = commit;
        this.edit = new TreeEdit(commit, tree.root(commit), false, key);
    }

    /** As {@link Tree#get(io.cassandrapmem.art.heap.View, byte[], int)}. */
    public @Nullable Entry entry(int maxValueBytes) {
        Entry head = edit.existing();
        return head == null || head.storedValueLength() > maxValueBytes ? head : head.whole(commit);
    }

    /**
     * As {@link Tree#put(Commit, byte[], byte[], Subtree...)}, with the first {@code valueLength} bytes as the value.
     */
    public void put(byte[] value, int valueLength, Subtree... subtrees) {
        tree.put(commit, edit, value, valueLength, subtrees, null);
    }
}
