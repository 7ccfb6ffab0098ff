package io.cassandrapmem.art.tree;

import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.View;
import java.util.Arrays;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.agrona.collections.LongArrayList;
import org.jspecify.annotations.Nullable;

/**
 * Iterates in key order over every entry that is still reachable in a damaged tree. It reports each damaged part to
 * {@code onDamage} and skips that part. It is slower than a {@link Cursor}, and requires that no thread changes the
 * tree.
 *
 * <p>Not thread-safe.
 */
public final class Salvage implements Iterator<Entry> {
    private final View view;
    private final Consumer<HeapException> onDamage;
    /** The references still to visit, with the lowest key on top. Below each reference is the depth of its parent. */
    private final LongArrayList stack = new LongArrayList();

    private @Nullable Entry next;

    private Salvage(View view, Consumer<HeapException> onDamage) {
        this.view = view;
        this.onDamage = onDamage;
    }

    public static Iterator<Entry> entries(View view, Tree tree, Consumer<HeapException> onDamage) {
        return entries(view, () -> tree.root(view), onDamage);
    }

    public static Iterator<Entry> entries(View view, Subtree subtree, Consumer<HeapException> onDamage) {
        return entries(view, () -> subtree.root, onDamage);
    }

    static Iterator<Entry> entries(View view, LongSupplier root, Consumer<HeapException> onDamage) {
        Salvage salvage = new Salvage(view, onDamage);
        salvage.runReportingDamage(() -> salvage.push(root.getAsLong(), -1));
        return salvage;
    }

    @Override
    public boolean hasNext() {
        while (next == null && !stack.isEmpty()) {
            long ref = stack.removeAt(stack.size() - 1);
            int parentDepth = (int) stack.removeAt(stack.size() - 1);
            if (Ref.isLeaf(ref)) {
                runReportingDamage(() -> next = Leaf.read(view, ref));
            } else if (ref != Ref.NONE) {
                runReportingDamage(() -> pushChildren(ref, parentDepth));
            }
        }
        return next != null;
    }

    @Override
    public Entry next() {
        if (!hasNext()) {
            throw new NoSuchElementException();
        }
        Entry entry = requireNonNull(next);
        next = null;
        return entry;
    }

    private void push(long ref, int parentDepth) {
        stack.addLong(parentDepth);
        stack.addLong(ref);
    }

    private void pushChildren(long node, int parentDepth) {
        long header = NodePath.headerBelow(view, node, parentDepth);
        long[] children = new long[Node.capacity(header) + 1];
        for (int i = 0; i < children.length; i++) {
            int index = i;
            runReportingDamage(() -> children[index] = Node.childAt(view, node, index + Node.END));
        }
        Arrays.sort(children);
        for (int i = children.length - 1; i >= 0 && children[i] != Node.NO_CHILD; i--) {
            push(Node.refOf(children[i]), Node.depth(header));
        }
    }

    private void runReportingDamage(Runnable read) {
        try {
            read.run();
        } catch (HeapDamagedException e) {
            onDamage.accept(e);
        }
    }
}
