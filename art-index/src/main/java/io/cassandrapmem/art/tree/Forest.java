package io.cassandrapmem.art.tree;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.heap.View;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The trees of a heap, by shard and name. Each shard has a directory, itself a tree, whose entries carry the anchors.
 * Make one forest for each open heap.
 */
public final class Forest {
    static final int DIRECTORY_ROOT = 0;
    private static final byte[] EMPTY = {};

    private final Heap heap;
    private final List<Map<String, Tree>> trees = new ArrayList<>();
    /** By the name of the trees. */
    final Map<String, Integer> tags = new ConcurrentHashMap<>();

    private boolean whole = true;

    public Forest(Heap heap) {
        this(heap, damage -> {
            throw damage;
        });
    }

    /** @param onDamage hears of each part of a directory that cannot be read, and whose trees are therefore left out */
    public Forest(Heap heap, Consumer<HeapException> onDamage) {
        this.heap = heap;
        Consumer<HeapException> noting = damage -> {
            whole = false;
            onDamage.accept(damage);
        };
        for (int number = 0; number < heap.shardCount(); number++) {
            Shard shard = heap.shard(number);
            Map<String, Tree> named = new ConcurrentHashMap<>();
            try (Pin pin = shard.pin()) {
                Salvage.entries(pin, () -> directory(pin), noting).forEachRemaining(entry -> {
                    String name = new String(entry.key(), UTF_8);
                    named.put(name, new Tree(shard, name, entry.subtree(0).root));
                });
            }
            trees.add(named);
        }
    }

    public Heap heap() {
        return heap;
    }

    /** False if damage has hidden any tree. */
    public boolean isWhole() {
        return whole;
    }

    /**
     * Makes the trees of a name, in every shard and also those to come, mark each entry that they put from now on, at a cost of
     * four bytes. A {@link Sweep} can then tell such an entry's tree without a path to it.
     *
     * <p>The caller stores the tag, and gives it again to each new forest. It must differ from the tag of any other tree, also of
     * a dropped one whose garbage may be uncollected. No tree of that name may be opened meanwhile.
     */
    public void tag(String name, int tag) {
        if (tag == Leaf.UNTAGGED) {
            throw new IllegalArgumentException("No tag is zero");
        }
        tags.put(name, tag);
        trees.stream().map(named -> named.get(name)).filter(Objects::nonNull).forEach(tree -> tree.tag = tag);
    }

    /** Makes a {@link Sweep} pass over the entries of these trees. */
    public void untag(String name) {
        tags.remove(name);
    }

    public @Nullable Tree find(int shard, String name) {
        return trees.get(shard).get(name);
    }

    public Collection<Tree> trees(int shard) {
        return List.copyOf(trees.get(shard).values());
    }

    /** Returns a tree, making it in a commit of its own if need be. */
    public Tree open(int shard, String name, Priority priority) {
        Map<String, Tree> named = trees.get(shard);
        synchronized (named) {
            Tree tree = named.get(name);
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
                named.put(name, tree);
            }
            return tree;
        }
    }

    /** Drops a tree at a constant cost. Its space comes back through {@link #collectGarbage}. */
    public void drop(Tree tree) {
        Map<String, Tree> named = trees.get(tree.shard().number());
        synchronized (named) {
            if (!tree.isDropped()) {
                tree.shard().commit(Priority.RECLAIM, commit -> {
                    setDirectory(
                            commit,
                            editDirectory(commit, tree.name().getBytes(UTF_8)).remove());
                    GarbageList.add(commit, tree.anchor);
                    tree.markDropped();
                });
                named.remove(tree.name());
            }
        }
    }

    /** Frees a bounded part of a shard's garbage, if it has any. Returns whether it had. */
    public boolean collectGarbage(int shard) {
        try (Pin pin = heap.shard(shard).pin()) {
            if (GarbageList.isEmpty(pin)) {
                return false;
            }
        }
        // Nothing depends on this commit, so it need not wait for a sync of its own unless it is the last.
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
     * Empties a shard's sparse pages by moving their blocks, so that the pages can serve any size and any shard again. It
     * walks all the shard's trees, in short commits.
     *
     * @param worthBytes the walk is skipped if it would give back less than this
     * @param pace is asked between commits, may sleep, and stops the walk by answering false
     * @return whether there was a walk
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
