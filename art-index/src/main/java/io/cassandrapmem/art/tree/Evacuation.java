package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import java.util.Arrays;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Moves a tree's blocks out of the pages being emptied. Blocks do not know what refers to them, so it visits every entry,
 * and puts again those whose leaf or trail has such a block.
 */
final class Evacuation {
    /** A commit ends with the entry at which it has visited this many blocks of leaves. */
    private static final int BLOCKS_PER_COMMIT = 128;

    private final Tree tree;
    /** The last entry that is done, subtrees and all. */
    private byte @Nullable [] doneKey;
    /** How far the entry after it has come. */
    private byte @Nullable [] currentKey;

    private int subtreeIndex;
    private byte @Nullable [] subtreeKey;
    private int budget;
    private boolean finished;

    Evacuation(Tree tree) {
        this.tree = tree;
    }

    /** A directory is small enough for one commit. */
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

    void run(BooleanSupplier pace) {
        long ticket = 0;
        while (!finished && pace.getAsBoolean()) {
            // A commit that waits for a sync keeps a copy of its blocks in memory, so at most two may wait.
            long previous = ticket;
            ticket = tree.shard().submit(Priority.RECLAIM, this::step);
            tree.shard().await(previous);
        }
        tree.shard().await(ticket);
    }

    private void step(Commit commit) {
        budget = BLOCKS_PER_COMMIT;
        Cursor cursor = tree.cursor(commit, Scan.after(doneKey));
        while (budget > 0) {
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

    /** Returns whether the tree has changed, and with it the cursor's trail. */
    private boolean visit(Commit commit, Cursor cursor, long leaf) {
        budget--;
        Entry head = Leaf.readHead(commit, leaf);
        byte[] key = head.key();
        if (!Arrays.equals(key, currentKey)) {
            currentKey = key;
            subtreeIndex = 0;
            subtreeKey = null;
        }
        boolean move = mustMove(commit, cursor, leaf);
        Subtree[] subtrees = head.subtrees();
        while (subtreeIndex < subtrees.length && budget >= 0) {
            int index = subtreeIndex;
            Subtree moved = visitSubtree(commit, subtrees[index]);
            move |= moved.root != subtrees[index].root;
            subtrees[index] = moved;
        }
        // Charged after the subtrees, which must advance in each commit however large their entry is.
        budget -= furtherBlocks(head);
        if (subtreeIndex >= subtrees.length) {
            doneKey = key;
        }
        if (move) {
            tree.put(commit, key, Leaf.read(commit, leaf).value(), subtrees);
        }
        return move;
    }

    private Subtree visitSubtree(Commit commit, Subtree subtree) {
        Subtree result = subtree;
        Cursor cursor = result.cursor(commit, Scan.after(subtreeKey));
        while (budget-- >= 0) {
            long leaf = cursor.nextLeaf();
            if (leaf == Ref.NONE) {
                subtreeIndex++;
                subtreeKey = null;
                break;
            }
            Entry head = Leaf.readHead(commit, leaf);
            subtreeKey = head.key();
            budget -= furtherBlocks(head);
            if (mustMove(commit, cursor, leaf)) {
                result = result.put(commit, subtreeKey, Leaf.read(commit, leaf).value());
                cursor = result.cursor(commit, Scan.after(subtreeKey));
            }
        }
        return result;
    }

    /** About how many blocks an entry has after its first. */
    private static int furtherBlocks(Entry head) {
        return (head.valueOffset() + head.storedValueLength()) / Commit.MAX_BLOCK_BYTES;
    }

    private static boolean mustMove(Commit commit, Cursor cursor, long leaf) {
        boolean[] move = {false};
        NodePath trail = cursor.trail();
        for (int level = 0; level < trail.length; level++) {
            move[0] |= commit.shouldMove(Ref.address(trail.nodes[level]));
        }
        Leaf.forEachBlock(commit, leaf, block -> move[0] |= commit.shouldMove(block));
        return move[0];
    }
}
