package io.cassandrapmem.storage.store;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.util.List;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.cassandra.schema.TableMetadata;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One heap, and the generations that live in it. */
public final class Store {
    private static final Logger LOG = LoggerFactory.getLogger(Store.class);

    private final Forest forest;
    private final Catalogue catalogue;
    private final Occupancy occupancy;
    private final NavigableMap<Long, Generation> live = new ConcurrentSkipListMap<>();
    private final AtomicLong lastNumber = new AtomicLong();
    private boolean vacating;

    /** Hears whether the heap holds any generation: before it first does, and after it no longer does. */
    public interface Occupancy {
        void set(boolean occupied);
    }

    private Store(Forest forest, Occupancy occupancy, Consumer<HeapException> onDamage) {
        this.forest = forest;
        this.catalogue = new Catalogue(forest);
        this.occupancy = occupancy;
        for (Catalogue.Item item : catalogue.load(onDamage)) {
            live.put(item.number, new Generation(this, item));
        }
        lastNumber.set(live.isEmpty() ? 0 : live.lastKey());
    }

    /** Opens a heap's tables for writing, and drops the trees that a crash left behind their generation or their index. */
    public static Store open(Heap heap, Occupancy occupancy) {
        Store store = new Store(new Forest(heap), occupancy, damage -> {
            throw damage;
        });
        store.dropTrees((number, role) -> {
            Generation owner = store.live.get(number);
            return owner == null || owner.indexes().isLeftover(role);
        });
        occupancy.set(!store.live.isEmpty());
        store.catalogue.keepCopies();
        return store;
    }

    /** Opens what can be read of a heap's tables, and writes nothing. */
    public static Store inspect(Heap heap, Consumer<HeapException> onDamage) {
        return new Store(new Forest(heap, onDamage), occupied -> {}, onDamage);
    }

    public Heap heap() {
        return forest.heap();
    }

    public Forest forest() {
        return forest;
    }

    /** The live generations, oldest first. */
    public List<Generation> generations() {
        return List.copyOf(live.values());
    }

    /** The live generation that a tree belongs to. */
    public Optional<Generation> ownerOf(Tree tree) {
        return ownerOf(tree.name());
    }

    public Optional<Generation> ownerOf(String treeName) {
        return live.values().stream()
                .filter(generation -> treeName.startsWith(treeName(generation.number(), "")))
                .findAny();
    }

    /** A generation that takes no space, and is not live, until its first write. */
    public Generation newGeneration(Supplier<TableMetadata> schema) {
        return new Generation(this, lastNumber.incrementAndGet(), schema);
    }

    synchronized void record(Generation generation, Catalogue.Item item) {
        if (live.isEmpty()) {
            occupancy.set(true);
        }
        catalogue.put(item);
        live.put(item.number, generation);
    }

    synchronized void erase(Catalogue.Item item) {
        catalogue.remove(item);
        live.remove(item.number);
        vacating = live.isEmpty();
        try {
            vacateIfEmpty();
        } catch (HeapException e) {
            // The generation is gone in any case, and the caller must know that.
            LOG.warn(
                    "The heap in {} is empty, and still counts as holding rows. {}", heap().location(), e.getMessage());
        }
    }

    /** Tells the {@link Occupancy} that the last generation has gone, unless it has been told. */
    public synchronized void vacateIfEmpty() {
        if (vacating && live.isEmpty()) {
            // Plain Cassandra may run from now on, so no copy of the heap that has these rows may count any more.
            heap().secure();
            occupancy.set(false);
        }
        vacating = false;
    }

    static String treeName(long generation, String role) {
        return generation + "/" + role;
    }

    /** The trees of one name, in the shards that have one. */
    List<Tree> trees(String name) {
        return IntStream.range(0, heap().shardCount())
                .mapToObj(shard -> forest.find(shard, name))
                .filter(Objects::nonNull)
                .collect(Collectors.toList());
    }

    /** @param isUnwanted is given a tree's generation and role */
    void dropTrees(BiPredicate<Long, String> isUnwanted) {
        for (int shard = 0; shard < heap().shardCount(); shard++) {
            for (Tree tree : forest.trees(shard)) {
                int slash = tree.name().indexOf('/');
                if (slash > 0
                        && isUnwanted.test(
                                Long.parseLong(tree.name().substring(0, slash)),
                                tree.name().substring(slash + 1))) {
                    forest.drop(tree);
                }
            }
        }
    }
}
