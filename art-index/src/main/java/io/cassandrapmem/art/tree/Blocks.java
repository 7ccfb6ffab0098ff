package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.View;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** Takes any structure apart without knowing what it is for, which is all that freeing and counting it need. */
final class Blocks {
    private Blocks() {}

    /** Gives the blocks of one node or leaf, and what it refers to. A damaged slot costs only what lay behind it. */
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
