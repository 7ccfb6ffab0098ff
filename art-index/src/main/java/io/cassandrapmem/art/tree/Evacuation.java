package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import java.util.Arrays;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Moves a tree's blocks out of the pages that defragmentation is emptying. A block does not record what refers to it,
 * so the evacuation visits every entry. It rewrites an entry if the leaf, or a node on the path to the leaf, has a
 * block in such a page.
 *
 * <p>The work is split into short commits, and other writers may change the tree between them. The position is
 * therefore kept as keys, never as references.
 *
 * <p>Not thread-safe: only the thread that calls {@link #run} uses an instance.
 */
final class Evacuation {
    /** A commit ends after the entry with which the number of leaf blocks visited reaches this limit. */
    private static final int BLOCKS_PER_COMMIT = 128;

    private final Tree tree;
    /** The key of the last entry that is finished, including its subtrees. Null before the first is finished. */
    private byte @Nullable [] doneKey;
    /** The key of the entry in progress, to which {@link #subtreeIndex} and {@link #subtreeKey} apply. */
    private byte @Nullable [] currentKey;

    /** The index of the current entry's first unfinished subtree. */
    private int subtreeIndex;
    /** The last key visited in the subtree at {@link #subtreeIndex}, or null if that subtree has not been started. */
    private byte @Nullable [] subtreeKey;
    /** How many more leaf blocks the current commit may visit. Can become negative. */
    private int blocksLeft;

    private boolean finished;

    Evacuation(Tree tree) {
        this.tree = tree;
    }

    /** Evacuates a shard's directory, which is small enough for a single commit. */
    static void ofDirectory(Shard shard) {
        shard.commit(Priority.RECLAIM, commit -> {
            byte[] name = null;
            while (true) {
                Cursor cursor = new Cursor(commit, Forest.directory(commit), Scan.after(name));
                long leaf = cursor.nextLeaf();
                if (leaf == Ref.NONE) {
                    return;
                }
                Entry entry = Leaf.read(commit, leaf);
                name = entry.key();
                if (mustMove(commit, cursor, leaf)) {
                    Forest.setDirectory(
                            commit, Forest.editDirectory(commit, name).put(entry.value(), entry.subtrees()));
                }
            }
        });
    }

    /** @param pace is called before each commit, may sleep, and returns false to stop the evacuation */
    void run(BooleanSupplier pace) {
        long ticket = 0;
        while (!finished && pace.getAsBoolean()) {
            // A commit that waits for a sync keeps a copy of its blocks on the Java heap, so at most two commits may be
            // waiting.
            long previous = ticket;
            ticket = tree.shard().submit(Priority.RECLAIM, this::step);
            tree.shard().await(previous);
        }
        tree.shard().await(ticket);
    }

    private void step(Commit commit) {
        blocksLeft = BLOCKS_PER_COMMIT;
        Cursor cursor = tree.cursor(commit, Scan.after(doneKey));
        while (blocksLeft > 0) {
            long leaf = cursor.nextLeaf();
            if (leaf == Ref.NONE) {
                finished = true;
                return;
            }
            if (visit(commit, cursor, leaf)) {
                cursor = tree.cursor(commit, Scan.after(doneKey));
            }
        }
    }

    /**
     * Evacuates one entry, and as much of its subtrees as {@link #blocksLeft} allows.
     *
     * @return true if the tree has changed, which invalidates the cursor
     */
    private boolean visit(Commit commit, Cursor cursor, long leaf) {
        assert blocksLeft > 0 : "the subtrees would not advance";
        blocksLeft--;
        Entry head = Leaf.readHead(commit, leaf);
        byte[] key = head.key();
        if (!Arrays.equals(key, currentKey)) {
            currentKey = key;
            subtreeIndex = 0;
            subtreeKey = null;
        }
        boolean move = mustMove(commit, cursor, leaf);
        Subtree[] subtrees = head.subtrees();
        while (subtreeIndex < subtrees.length && blocksLeft >= 0) {
            int index = subtreeIndex;
            Subtree moved = visitSubtree(commit, subtrees[index]);
            move |= moved.root != subtrees[index].root;
            subtrees[index] = moved;
        }
        // The entry's own blocks are charged after its subtrees. Otherwise a large entry could use up every commit's
        // allowance, and its subtrees would never advance.
        blocksLeft -= blocksAfterFirst(head);
        if (subtreeIndex >= subtrees.length) {
            doneKey = key;
        }
        if (move) {
            tree.put(commit, key, Leaf.read(commit, leaf).value(), subtrees);
        }
        return move;
    }

    /** Continues after {@link #subtreeKey}, and returns the subtree's new version. */
    private Subtree visitSubtree(Commit commit, Subtree subtree) {
        Subtree result = subtree;
        Cursor cursor = result.cursor(commit, Scan.after(subtreeKey));
        while (blocksLeft-- >= 0) {
            long leaf = cursor.nextLeaf();
            if (leaf == Ref.NONE) {
                subtreeIndex++;
                subtreeKey = null;
                break;
            }
            Entry head = Leaf.readHead(commit, leaf);
            subtreeKey = head.key();
            blocksLeft -= blocksAfterFirst(head);
            if (mustMove(commit, cursor, leaf)) {
                result = result.put(commit, subtreeKey, Leaf.read(commit, leaf).value());
                cursor = result.cursor(commit, Scan.after(subtreeKey));
            }
        }
        return result;
    }

    /** Estimates how many blocks an entry's leaf has after its first block. */
    private static int blocksAfterFirst(Entry head) {
        return (head.valueOffset() + head.storedValueLength()) / Commit.MAX_BLOCK_BYTES;
    }

    private static boolean mustMove(Commit commit, Cursor cursor, long leaf) {
        boolean[] move = {false};
        NodePath path = cursor.path();
        for (int level = 0; level < path.length; level++) {
            move[0] |= commit.shouldMove(Ref.address(path.nodes[level]));
        }
        Leaf.forEachBlock(commit, leaf, block -> move[0] |= commit.shouldMove(block));
        return move[0];
    }
}
