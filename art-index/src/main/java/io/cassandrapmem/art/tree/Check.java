package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Census;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Pin;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.agrona.collections.LongArrayList;
import org.agrona.collections.LongHashSet;
import org.jspecify.annotations.Nullable;

/**
 * Verifies a forest at rest: every checksum and check bit in use, that lookups and scans agree, that the counters equal a
 * full walk, and that exactly what can be reached is allocated.
 */
public final class Check {
    private final Census census;
    private final Consumer<HeapException> findings;
    private final LongConsumer progress;
    private int findingCount;
    private @Nullable Tree current;

    private Check(Heap heap, BiConsumer<@Nullable Tree, HeapException> findings, LongConsumer progress) {
        this.findings = finding -> {
            findingCount++;
            findings.accept(current, finding);
        };
        this.census = new Census(heap, this.findings);
        this.progress = progress;
    }

    /** Returns what is wrong. */
    public static List<String> findings(Forest forest) {
        List<String> findings = new ArrayList<>();
        run(forest, (tree, finding) -> findings.add(finding.getMessage()), bytes -> {});
        return findings;
    }

    /**
     * Reports what is wrong as it is found, with the tree that it lies in if it lies in one.
     *
     * @param progress hears the size of each block as it is reached; they add up to the heap's used bytes
     */
    public static void run(Forest forest, BiConsumer<@Nullable Tree, HeapException> findings, LongConsumer progress) {
        Check check = new Check(forest.heap(), findings, progress);
        for (int shard = 0; shard < forest.heap().shardCount(); shard++) {
            try (Pin pin = forest.heap().shard(shard).pin()) {
                check.checkShard(pin, forest.trees(shard));
            }
        }
        // Behind damage lie blocks that are allocated and now unreachable, which is no further finding.
        if (check.findingCount == 0) {
            check.census.finish();
        }
    }

    private void checkShard(Pin pin, Collection<Tree> trees) {
        LongHashSet anchors = new LongHashSet();
        for (Tree tree : trees) {
            anchors.add(tree.anchor);
            current = tree;
            attempt(() -> checkTree(pin, tree));
        }
        current = null;
        attempt(() -> reach(pin, Forest.directory(pin), anchors));
        attempt(() -> reach(pin, pin.word(pin.shard().root(GarbageList.ROOT)), anchors));
    }

    private void checkTree(Pin pin, Tree tree) {
        int known = findingCount;
        Node.header(pin, tree.anchor);
        progress.accept(census.reach(pin.shard(), Ref.address(tree.anchor)));
        long bytes = reach(pin, tree.root(pin), new LongHashSet());
        for (int register = 0; register < Tree.REGISTERS; register++) {
            tree.register(pin, register);
        }
        if (findingCount == known) {
            long entries = checkOrder(pin, tree.root(pin));
            if (entries != tree.entries(pin) || bytes != tree.sizeBytes(pin)) {
                throw pin.damage(
                        Ref.address(tree.anchor),
                        "tree " + tree.name() + " counts " + tree.entries(pin) + " entries in " + tree.sizeBytes(pin)
                                + " bytes, and has " + entries + " in " + bytes);
            }
        }
    }

    /** Returns the size of all that a reference leads to, short of what is counted elsewhere. */
    private long reach(Pin pin, long root, LongHashSet elsewhere) {
        long[] bytes = {0};
        LongArrayList stack = new LongArrayList();
        stack.addLong(root);
        while (!stack.isEmpty()) {
            long ref = stack.removeAt(stack.size() - 1);
            if (ref != Ref.NONE && !elsewhere.contains(ref)) {
                Blocks.visit(
                        pin,
                        ref,
                        block -> {
                            int size = census.reach(pin.shard(), block);
                            bytes[0] += size;
                            progress.accept(size);
                        },
                        stack::addLong,
                        findings);
            }
        }
        return bytes[0];
    }

    private static long checkOrder(Pin pin, long root) {
        Cursor cursor = new Cursor(pin, root, Scan.ASCENDING);
        Entry previous = null;
        long entries = 0;
        for (long leaf = cursor.nextLeaf(); leaf != Ref.NONE; leaf = cursor.nextLeaf(), entries++) {
            Entry entry = Leaf.readHead(pin, leaf);
            if ((previous != null && previous.compareKeyTo(entry) >= 0)
                    || NodePath.find(pin, root, entry.key(), 0) == null) {
                throw pin.damage(Ref.address(leaf), "an entry is out of order, or no lookup finds it");
            }
            for (Subtree subtree : entry.subtrees()) {
                checkOrder(pin, subtree.root);
            }
            previous = entry;
        }
        return entries;
    }

    private void attempt(Runnable step) {
        try {
            step.run();
        } catch (HeapDamagedException e) {
            findings.accept(e);
        }
    }
}
