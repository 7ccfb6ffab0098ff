package io.cassandrapmem.art.tree;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Erasure;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.heap.View;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The trees of a heap, by shard and name. Each shard has a directory, itself a tree, that maps each name to the anchor
 * of a {@link Tree}. Create only one forest for each open heap, because the forest caches the directories.
 *
 * <p>Thread-safe. Each shard has a concurrent map of its trees, which lookups read without a lock. {@link #open} and
 * {@link #drop} hold that map's monitor while they commit, so that the map and the directory change together. They take
 * the monitor before the shard's lock, and must not be called inside a commit.
 */
public final class Forest {
    /** The index of the shard's root word that refers to the directory. */
    static final int DIRECTORY_ROOT = 0;

    private static final byte[] EMPTY = {};

    private final Heap heap;
    /** For each shard, its trees by name. The list does not change after construction. */
    private final List<Map<String, Tree>> trees = new ArrayList<>();
    /** The tag for each tree name that has one. */
    final Map<String, Integer> tags = new ConcurrentHashMap<>();

    /** Written only during construction. */
    private boolean whole = true;

    /** Reads the directories of all shards, and throws if one is damaged. */
    public Forest(Heap heap) {
        this(heap, damage -> {
            throw damage;
        });
    }

    /**
     * Reads what is readable of the directories of all shards.
     *
     * @param onDamage is called for each part of a directory that cannot be read; the trees in that part are left out
     */
    public Forest(Heap heap, Consumer<HeapException> onDamage) {
        this.heap = heap;
        Consumer<HeapException> recordDamage = damage -> {
            whole = false;
            onDamage.accept(damage);
        };
        for (int number = 0; number < heap.shardCount(); number++) {
            Shard shard = heap.shard(number);
            Map<String, Tree> byName = new ConcurrentHashMap<>();
            try (Pin pin = shard.pin()) {
                Salvage.entries(pin, () -> directory(pin), recordDamage).forEachRemaining(entry -> {
                    String name = new String(entry.key(), UTF_8);
                    byName.put(name, new Tree(shard, name, entry.subtree(0).root));
                });
            }
            trees.add(byName);
        }
    }

    public Heap heap() {
        return heap;
    }

    /** Returns false if a damaged directory may have hidden a tree. */
    public boolean isWhole() {
        return whole;
    }

    /**
     * Makes the trees with this name, in every shard and including trees created later, store the tag in each entry
     * that they put from now on. The tag costs four bytes per entry, and lets a {@link Sweep} identify an entry's tree
     * without a path to the entry.
     *
     * <p>The forest does not persist the tag: the caller must store it, and pass it again to each new forest. The tag
     * must not be 0. It must differ from the tag of every other tree, including a dropped tree whose garbage may not
     * have been collected. No tree with this name may be opened during the call.
     */
    public void tag(String name, int tag) {
        if (tag == Leaf.UNTAGGED) {
            throw new IllegalArgumentException("No tag is zero");
        }
        tags.put(name, tag);
        trees.stream().map(byName -> byName.get(name)).filter(Objects::nonNull).forEach(tree -> tree.tag = tag);
    }

    /** Makes a {@link Sweep} ignore the entries of the trees with this name. */
    public void untag(String name) {
        tags.remove(name);
    }

    /** Returns the shard's tree with this name, or null if there is none. */
    public @Nullable Tree find(int shard, String name) {
        return trees.get(shard).get(name);
    }

    public Collection<Tree> trees(int shard) {
        return List.copyOf(trees.get(shard).values());
    }

    /** Returns the shard's tree with this name. If there is none, creates the tree in a commit of its own. */
    public Tree open(int shard, String name, Priority priority) {
        Map<String, Tree> byName = trees.get(shard);
        synchronized (byName) {
            Tree tree = byName.get(name);
            if (tree == null) {
                long[] anchor = new long[1];
                heap.shard(shard).commit(priority, commit -> {
                    anchor[0] = Tree.createAnchor(commit);
                    setDirectory(
                            commit, editDirectory(commit, name.getBytes(UTF_8)).put(EMPTY, new Subtree[] {
                                new Subtree(anchor[0], 0)
                            }));
                });
                tree = new Tree(heap.shard(shard), name, anchor[0]);
                tree.tag = tags.getOrDefault(name, Leaf.UNTAGGED);
                byName.put(name, tree);
            }
            return tree;
        }
    }

    /** Drops a tree in a time that does not depend on its size. {@link #collectGarbage} reclaims its space later. */
    public void drop(Tree tree) {
        Map<String, Tree> byName = trees.get(tree.shard().number());
        synchronized (byName) {
            if (!tree.isDropped()) {
                try {
                    tree.shard().commit(Priority.RECLAIM, commit -> {
                        setDirectory(
                                commit,
                                editDirectory(commit, tree.name().getBytes(UTF_8))
                                        .remove());
                        GarbageList.add(commit, tree.anchor);
                        tree.setDropped(true);
                    });
                } catch (RuntimeException | Error e) {
                    // If the heap has not stopped, the commit was abandoned and the tree is still in the directory.
                    if (heap.takesWrites()) {
                        tree.setDropped(false);
                    }
                    throw e;
                }
                byName.remove(tree.name());
            }
        }
    }

    /**
     * Frees a bounded part of a shard's garbage.
     *
     * @return false if the shard had no garbage
     */
    public boolean collectGarbage(int shard) {
        try (Pin pin = heap.shard(shard).pin()) {
            if (GarbageList.isEmpty(pin)) {
                return false;
            }
        }
        // Nothing depends on this commit being durable, so only the commit that empties the list waits for a sync.
        boolean[] last = new boolean[1];
        long ticket = heap.shard(shard).submit(Priority.RECLAIM, commit -> {
            GarbageList.collectSome(commit);
            last[0] = GarbageList.isEmpty(commit);
        });
        if (last[0]) {
            heap.shard(shard).await(ticket);
        }
        return true;
    }

    /**
     * Frees all garbage, and then overwrites what is left of removed entries and dropped trees. The parameters are
     * those of {@link Erasure}.
     */
    public void erase(Duration patience, LongConsumer progress) {
        for (int shard = 0; shard < heap.shardCount(); shard++) {
            while (collectGarbage(shard)) {
                progress.accept(0);
            }
        }
        new Erasure(heap, Forest::usedBytes, patience).run(progress);
    }

    /** A block can pass the checks of both a node and a leaf by chance. The greater length is safe in either case. */
    private static int usedBytes(View view, long block) {
        int length = Math.max(Node.lengthAt(view, block), Leaf.lengthAt(view, block));
        return length == 0 ? Commit.MAX_BLOCK_BYTES : length;
    }

    /**
     * Empties a shard's sparse pages by moving their blocks, so that any shard can use the pages again, for any block
     * size. Walks all of the shard's trees, in short commits.
     *
     * @param worthBytes the walk is skipped if it would release fewer bytes than this
     * @param pace is called between commits, may sleep, and returns false to stop the walk
     * @return false if the walk was skipped
     */
    public boolean defragment(int shard, long worthBytes, BooleanSupplier pace) {
        try {
            if (heap.shard(shard).beginEvacuation() < worthBytes) {
                return false;
            }
            Evacuation.ofDirectory(heap.shard(shard));
            for (Tree tree : trees(shard)) {
                new Evacuation(tree).run(pace);
            }
            return true;
        } finally {
            heap.shard(shard).endEvacuation();
        }
    }

    /** Returns the root reference of the directory of the view's shard. */
    static long directory(View view) {
        return view.word(view.shard().root(DIRECTORY_ROOT));
    }

    static TreeEdit editDirectory(Commit commit, byte[] name) {
        return new TreeEdit(commit, directory(commit), false, name);
    }

    static void setDirectory(Commit commit, long root) {
        commit.set(commit.shard().root(DIRECTORY_ROOT), root);
    }
}
