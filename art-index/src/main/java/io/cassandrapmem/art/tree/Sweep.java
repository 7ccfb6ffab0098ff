package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.AllocatedBlocks;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.heap.View;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * Finds the entries of {@linkplain Forest#tag tagged} trees that damage has made unreachable, by reading every
 * allocated block. It complements {@link Salvage}, and requires that no thread changes the heap.
 *
 * <p>The commit that replaces or removes an entry also frees the entry's leaf. An allocated leaf with the tag of a live
 * tree is therefore a current entry of that tree, and an older version is never found. The only exception is a commit
 * that a crash interrupted and that could not be replayed. Such a commit was not acknowledged, and the sweep may find
 * the old version of its entry, the new version, or both.
 */
public final class Sweep {
    private Sweep() {}

    /** An entry that no lookup can reach. Immutable. */
    public static final class Stray {
        public final String treeName;
        public final Shard shard;

        private final long leaf;
        private final byte[] key;

        private Stray(String treeName, Shard shard, long leaf, byte[] key) {
            this.treeName = treeName;
            this.shard = shard;
            this.leaf = leaf;
            this.key = key;
        }

        public byte[] key() {
            return key.clone();
        }

        /** Reads the complete entry, or throws {@link HeapDamagedException} if part of its value is lost. */
        public Entry read(View view) {
            return Leaf.read(view, leaf);
        }
    }

    /**
     * Passes each unreachable entry to {@code strays}, not in key order. Finds nothing unless the heap's
     * {@linkplain io.cassandrapmem.art.heap.Heap#isAllocationExact allocation is exact}.
     *
     * @param onDamage is called for each part of the allocation bitmaps that cannot be read
     */
    public static void run(Forest forest, Consumer<Stray> strays, Consumer<HeapException> onDamage) {
        Map<Integer, String> names = new HashMap<>();
        forest.tags.forEach((name, tag) -> names.put(tag, name));
        if (forest.heap().isAllocationExact()) {
            AllocatedBlocks.forEach(
                    forest.heap(),
                    (shard, address) -> strayAt(forest, names, shard, address).ifPresent(strays),
                    onDamage);
        }
    }

    private static Optional<Stray> strayAt(Forest forest, Map<Integer, String> names, Shard shard, long address) {
        try (Pin pin = shard.pin()) {
            String name = names.get(Leaf.tagAt(pin, address));
            if (name == null) {
                return Optional.empty();
            }
            byte[] key = Leaf.readHead(pin, Ref.toLeaf(address)).key();
            Tree tree = forest.find(shard.number(), name);
            return tree != null && hasUndamagedPath(tree, pin, key)
                    ? Optional.empty()
                    : Optional.of(new Stray(name, shard, Ref.toLeaf(address), key));
        } catch (HeapDamagedException e) {
            // The block is a node or a damaged leaf. A walk of its tree reports a damaged leaf, or else the damage
            // above the leaf.
            return Optional.empty();
        }
    }

    /** Returns whether a lookup of the key completes without meeting damage, whether or not it finds the key. */
    private static boolean hasUndamagedPath(Tree tree, Pin pin, byte[] key) {
        try {
            tree.contains(pin, key);
            return true;
        } catch (HeapDamagedException e) {
            return false;
        }
    }
}
