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
 * Verifies a forest that no thread is changing. Checks every checksum and check bit in use, that lookups and scans
 * agree, that each tree's counters match a full walk, and that the allocated blocks are exactly the reachable blocks.
 *
 * <p>Not thread-safe: each run has its own instance, which only the calling thread uses.
 */
public final class Check {
    private final Census census;
    private final Consumer<HeapException> findings;
    private final LongConsumer progress;
    private int findingCount;
    /** The tree being checked, or null while a shard's directory, its garbage list or the allocation is checked. */
    private @Nullable Tree currentTree;

    private Check(Heap heap, BiConsumer<@Nullable Tree, HeapException> findings, LongConsumer progress) {
        this.findings = finding -> {
            findingCount++;
            findings.accept(currentTree, finding);
        };
        this.census = new Census(heap, this.findings);
        this.progress = progress;
    }

    /** Returns a message for each problem found. The list is empty if the forest is intact. */
    public static List<String> findings(Forest forest) {
        List<String> findings = new ArrayList<>();
        run(forest, (tree, finding) -> findings.add(finding.getMessage()), bytes -> {});
        return findings;
    }

    /**
     * Reports each problem as soon as it is found.
     *
     * @param findings receives the affected tree, or null if the problem is outside the named trees, and the problem
     * @param progress receives the size of each block as it is reached; the sizes add up to the heap's used bytes
     */
    public static void run(Forest forest, BiConsumer<@Nullable Tree, HeapException> findings, LongConsumer progress) {
        Check check = new Check(forest.heap(), findings, progress);
        for (int shard = 0; shard < forest.heap().shardCount(); shard++) {
            try (Pin pin = forest.heap().shard(shard).pin()) {
                check.checkShard(pin, forest.trees(shard));
            }
        }
        // Damage makes the allocated blocks behind it unreachable. Comparing with the allocation would only report the
        // same damage again, as leaks.
        if (check.findingCount == 0) {
            check.census.finish();
        }
    }

    private void checkShard(Pin pin, Collection<Tree> trees) {
        LongHashSet anchors = new LongHashSet();
        for (Tree tree : trees) {
            anchors.add(tree.anchor);
            currentTree = tree;
            runReportingDamage(() -> checkTree(pin, tree));
        }
        currentTree = null;
        runReportingDamage(() -> countReachable(pin, Forest.directory(pin), anchors));
        runReportingDamage(() -> countReachable(pin, pin.word(pin.shard().root(GarbageList.ROOT)), anchors));
    }

    private void checkTree(Pin pin, Tree tree) {
        int findingsBefore = findingCount;
        Node.header(pin, tree.anchor);
        progress.accept(census.reach(pin.shard(), Ref.address(tree.anchor)));
        long bytes = countReachable(pin, tree.root(pin), new LongHashSet());
        for (int register = 0; register < Tree.REGISTERS; register++) {
            tree.register(pin, register);
        }
        if (findingCount == findingsBefore) {
            long entries = checkOrder(pin, tree.root(pin));
            if (entries != tree.entries(pin) || bytes != tree.sizeBytes(pin)) {
                throw pin.damage(
                        Ref.address(tree.anchor),
                        "tree " + tree.name() + " counts " + tree.entries(pin) + " entries in " + tree.sizeBytes(pin)
                                + " bytes, and has " + entries + " in " + bytes);
            }
        }
    }

    /**
     * Records in the census every block that is reachable from {@code root}, and returns the total size of these
     * blocks. Does not follow the references in {@code countedElsewhere}.
     */
    private long countReachable(Pin pin, long root, LongHashSet countedElsewhere) {
        long[] bytes = {0};
        LongArrayList stack = new LongArrayList();
        stack.addLong(root);
        while (!stack.isEmpty()) {
            long ref = stack.removeAt(stack.size() - 1);
            if (ref != Ref.NONE && !countedElsewhere.contains(ref)) {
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

    /**
     * Checks that the keys of a tree and of its subtrees ascend, and that a lookup finds each key.
     *
     * @return the number of entries in the tree, not counting entries of subtrees
     */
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

    private void runReportingDamage(Runnable step) {
        try {
            step.run();
        } catch (HeapDamagedException e) {
            findings.accept(e);
        }
    }
}
