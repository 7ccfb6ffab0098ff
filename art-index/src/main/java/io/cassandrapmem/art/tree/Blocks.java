package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.View;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/**
 * Enumerates the blocks and references of any node or leaf, whichever structure it belongs to. Garbage collection and
 * {@link Check} need no more than that.
 */
final class Blocks {
    private Blocks() {}

    /**
     * Visits one node or leaf, without descending.
     *
     * @param block receives the address of each block of the node or leaf
     * @param reference receives each child of a node, or the root of each non-empty subtree of a leaf
     * @param damage receives each failure to read; after a damaged slot, the node's other slots are still visited
     */
    static void visit(View view, long ref, LongConsumer block, LongConsumer reference, Consumer<HeapException> damage) {
        try {
            if (Ref.isLeaf(ref)) {
                for (Subtree subtree : Leaf.readHead(view, ref).subtrees()) {
                    if (!subtree.isEmpty()) {
                        reference.accept(subtree.root);
                    }
                }
                Leaf.forEachBlock(view, ref, block);
            } else {
                int capacity = Node.capacity(Node.header(view, ref));
                block.accept(Ref.address(ref));
                for (int index = Node.END; index < capacity; index++) {
                    visitSlot(view, ref, index, reference, damage);
                }
            }
        } catch (HeapDamagedException e) {
            damage.accept(e);
        }
    }

    private static void visitSlot(
            View view, long node, int index, LongConsumer reference, Consumer<HeapException> damage) {
        try {
            long child = Node.childAt(view, node, index);
            if (child != Node.NO_CHILD) {
                reference.accept(Node.refOf(child));
            }
        } catch (HeapDamagedException e) {
            damage.accept(e);
        }
    }
}
