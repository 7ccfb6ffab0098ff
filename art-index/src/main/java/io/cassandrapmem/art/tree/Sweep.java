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
 * Finds the entries of {@linkplain Forest#tag tagged} trees to which damage has cut the path, by reading every allocated block.
 * It complements {@link Salvage}, and is only for a heap at rest.
 *
 * <p>The commit that replaces or removes an entry also frees its leaf. So an allocated leaf with the tag of a live tree is that
 * tree's current entry, and no older one is ever found. The one exception is a commit that a crash cut off and that could not be
 * replayed: it was not acknowledged, and its entry may be found as it was before, as it was after, or both.
 */
public final class Sweep {
    private Sweep() {}

    /** An entry that no lookup reaches. */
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

        /** Reads it whole, or throws {@link HeapDamagedException} if a part of its value is lost. */
        public Entry read(View view) {
            return Leaf.read(view, leaf);
        }
    }

    /**
     * Gives the strays in no order of their keys. It finds none unless the heap's {@linkplain
     * io.cassandrapmem.art.heap.Heap#isAllocationExact allocation is exact}.
     *
     * @param onDamage hears of each part of the allocation bitmaps that cannot be read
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
            return tree != null && hasSoundPath(tree, pin, key)
                    ? Optional.empty()
                    : Optional.of(new Stray(name, shard, Ref.toLeaf(address), key));
        } catch (HeapDamagedException e) {
            // It is a node, or a damaged leaf. Whoever walks its tree hears of that, or of the damage above it.
            return Optional.empty();
        }
    }

    private static boolean hasSoundPath(Tree tree, Pin pin, byte[] key) {
        try {
            tree.contains(pin, key);
            return true;
        } catch (HeapDamagedException e) {
            return false;
        }
    }
}
