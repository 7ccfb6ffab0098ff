package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import org.agrona.collections.LongArrayList;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A shard's persistent list of structures that are no longer used, but are too large to free in the commit that
 * detached them.
 *
 * <p>The list is stored as a single reference. To hold several structures, the reference points to a leaf with an empty
 * key that has the structures as its subtrees. The list can therefore be freed like any other structure. Collection
 * frees blocks from the root downwards, and stores the references that it has uncovered as the new list. It never
 * modifies a detached node, because a reader may still be using the node.
 */
final class GarbageList {
    /** The index of the shard's root word that holds the list. */
    static final int ROOT = 1;

    private static final Logger LOG = LoggerFactory.getLogger(GarbageList.class);
    private static final int BLOCKS_PER_COMMIT = 256;
    private static final byte[] EMPTY = {};

    private GarbageList() {}

    static void add(Commit commit, long ref) {
        if (ref != Ref.NONE) {
            LongArrayList refs = load(commit);
            refs.addLong(ref);
            store(commit, refs);
        }
    }

    static boolean isEmpty(View view) {
        return view.word(view.shard().root(ROOT)) == Ref.NONE;
    }

    static void collectSome(Commit commit) {
        LongArrayList refs = load(commit);
        int[] freed = {0};
        while (!refs.isEmpty() && freed[0] < BLOCKS_PER_COMMIT) {
            Blocks.visit(
                    commit,
                    refs.removeAt(refs.size() - 1),
                    block -> {
                        commit.free(block);
                        freed[0]++;
                    },
                    refs::addLong,
                    damage -> LOG.error("The space behind a damaged block cannot be freed. {}", damage.getMessage()));
        }
        store(commit, refs);
    }

    private static LongArrayList load(Commit commit) {
        LongArrayList refs = new LongArrayList();
        if (!isEmpty(commit)) {
            refs.addLong(commit.word(commit.shard().root(ROOT)));
        }
        return refs;
    }

    /**
     * Stores a stack of references as the list. The bottom of the stack is nested most deeply, so that the next commit
     * reaches the top of the stack first.
     */
    private static void store(Commit commit, LongArrayList refs) {
        long list = refs.isEmpty() ? Ref.NONE : refs.getLong(0);
        for (int next = 1; next < refs.size(); ) {
            Subtree[] cell = new Subtree[Math.min(1 + refs.size() - next, Tree.MAX_SUBTREES)];
            cell[0] = new Subtree(list, 0);
            for (int i = 1; i < cell.length; i++) {
                cell[i] = new Subtree(refs.getLong(next++), 0);
            }
            list = Leaf.write(commit, EMPTY, EMPTY, cell);
        }
        commit.set(commit.shard().root(ROOT), list);
    }
}
