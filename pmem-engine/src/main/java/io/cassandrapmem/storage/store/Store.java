package io.cassandrapmem.storage.store;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.schema.TableMetadata;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One heap and the generations that are stored in it.
 *
 * <p>Invariants: {@link #live} holds exactly the generations that have an entry in the catalogue. The {@link Occupancy}
 * is set before the first entry of a {@linkplain Role#SOLE sole} generation is stored, and cleared only after the last
 * such entry has been removed.
 *
 * <p>Thread-safe. This object's monitor serializes the adding, changing and removing of generations in the catalogue
 * and in {@link #live}, which is read without a lock. Locks are taken in this order: a generation's monitor, this
 * monitor, the heap's locks.
 */
public final class Store {
    private static final Logger LOG = LoggerFactory.getLogger(Store.class);
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private final Forest forest;
    private final Catalogue catalogue;
    private final Occupancy occupancy;
    private final NavigableMap<Long, Generation> live = new ConcurrentSkipListMap<>();
    private final AtomicLong lastNumber = new AtomicLong();
    /** The numbers of discarded generations whose trees could not all be dropped. */
    private final Set<Long> undropped = ConcurrentHashMap.newKeySet();

    /** True if a sole generation has been removed, and the {@link Occupancy} has not been reviewed since. */
    @GuardedBy("this")
    private boolean mustClearOccupancy;

    /**
     * Is told whether the heap holds the only copy of any rows: true before the first sole generation is recorded, and
     * false after the last is retired. {@link Store#open} also reports the state that it finds.
     */
    public interface Occupancy {
        void set(boolean occupied);
    }

    private Store(Forest forest, Occupancy occupancy, boolean isWritable, Consumer<HeapException> onDamage) {
        this.forest = forest;
        this.catalogue = new Catalogue(forest);
        this.occupancy = occupancy;
        for (Catalogue.Item item : catalogue.load(onDamage)) {
            live.put(item.number, new Generation(this, item));
        }
        live.values().forEach(generation -> generation.compression().load(isWritable));
        lastNumber.set(live.isEmpty() ? 0 : live.lastKey());
    }

    /**
     * Opens a heap's tables for writing. Drops the trees that a crash has left behind: those of retired generations,
     * of indexes that are not complete, and of dictionaries that the catalogue does not list.
     */
    public static Store open(Heap heap, Occupancy occupancy) {
        Store store = new Store(new Forest(heap), occupancy, true, damage -> {
            throw damage;
        });
        store.dropTrees((number, role) -> {
            Generation owner = store.live.get(number);
            return owner == null
                    || owner.indexes().isLeftover(role)
                    || owner.compression().isLeftover(role);
        });
        occupancy.set(store.isOccupied());
        store.catalogue.keepCopies();
        return store;
    }

    /** Opens the readable tables of a possibly damaged heap, and writes nothing. */
    public static Store inspect(Heap heap, Consumer<HeapException> onDamage) {
        return new Store(new Forest(heap, onDamage), occupied -> {}, false, onDamage);
    }

    public Heap heap() {
        return forest.heap();
    }

    public Forest forest() {
        return forest;
    }

    /** Returns the live generations, oldest first. */
    public List<Generation> generations() {
        return List.copyOf(live.values());
    }

    /**
     * Returns the raw size that each stored byte of the heap stands for, in the generations that a spill would write to
     * SSTables. The first rows of a heap count for little. Takes no lock, and so may be called inside a commit.
     */
    public double expansion() {
        List<Generation> spillable = soleGenerations();
        long savedBytes = spillable.stream().mapToLong(Generation::savedBytes).sum();
        long storedBytes =
                spillable.stream().mapToLong(Generation::partitionBytes).sum();
        return 1 + (double) savedBytes / (double) Math.max(storedBytes, HeapOptions.MIN_SIZE_BYTES);
    }

    /** Returns the live generations that are the only copy of their rows, oldest first. */
    public List<Generation> soleGenerations() {
        return live.values().stream().filter(Generation::isSole).collect(Collectors.toList());
    }

    private boolean isOccupied() {
        return live.values().stream().anyMatch(Generation::isSole);
    }

    /** Returns the live generation that a tree belongs to, if there is one. */
    public Optional<Generation> ownerOf(Tree tree) {
        return ownerOf(tree.name());
    }

    public Optional<Generation> ownerOf(String treeName) {
        return live.values().stream()
                .filter(generation -> treeName.startsWith(treeName(generation.number(), "")))
                .findAny();
    }

    /** Creates a generation. It takes no space in the heap, and is not live, until its first write. */
    public Generation newGeneration(Supplier<TableMetadata> schema) {
        return new Generation(this, lastNumber.incrementAndGet(), schema);
    }

    /** Durably adds or replaces a generation's catalogue entry. */
    synchronized void record(Generation generation, Catalogue.Item item) {
        assert item.number == generation.number();
        if (generation.isSole() && !isOccupied()) {
            occupancy.set(true);
        }
        catalogue.put(item);
        live.put(item.number, generation);
    }

    /** Durably removes a generation's catalogue entry. The generation's trees stay until it is discarded. */
    synchronized void erase(Catalogue.Item item) {
        catalogue.remove(item);
        live.remove(item.number);
        mustClearOccupancy |= item.role.equals(Role.SOLE);
        try {
            clearOccupancyIfEmpty();
        } catch (HeapException e) {
            // The generation has been removed, so the caller must not see a failure. Maintenance calls
            // clearOccupancyIfEmpty again later.
            LOG.warn(
                    "The heap in {} is empty, and still counts as holding rows. {}", heap().location(), e.getMessage());
        }
    }

    /** Clears the {@link Occupancy} if the last sole generation has been retired and it has not been cleared yet. */
    public synchronized void clearOccupancyIfEmpty() {
        if (mustClearOccupancy && !isOccupied()) {
            // Once the occupancy is cleared, Cassandra may start without the engine. So first make every earlier copy
            // of the heap stale, because such a copy still has the retired rows.
            heap().secure();
            occupancy.set(false);
        }
        mustClearOccupancy = false;
    }

    /** Drops the trees of discarded generations that an earlier attempt has left, so that their space comes back. */
    public void retryDrops() {
        undropped.forEach(this::dropTreesOf);
    }

    /**
     * Overwrites what is left of everything that has been removed from the heap, retired generations included.
     *
     * @param patience how long to wait for a reader that still uses removed data
     * @param progress is told the bytes that are done, and may throw to end the erasure
     * @throws HeapException if removed data may be left
     */
    public void erase(Duration patience, LongConsumer progress) {
        Set<Long> retired = retiredWithTrees();
        for (long startNanos = System.nanoTime(); !Collections.disjoint(retired, retiredWithTrees()); ) {
            if (System.nanoTime() - startNanos > patience.toNanos()) {
                throw new HeapException("Removed rows in the heap in " + heap().location() + " are not erased, because"
                        + " a long read still uses them. Try again when no repair, stream or snapshot runs.");
            }
            LockSupport.parkNanos(POLL_NANOS);
            progress.accept(0);
        }
        forest.erase(patience, progress);
    }

    private Set<Long> retiredWithTrees() {
        return IntStream.range(0, heap().shardCount())
                .mapToObj(forest::trees)
                .flatMap(Collection::stream)
                .filter(tree -> tree.name().contains("/") && ownerOf(tree).isEmpty())
                .map(tree -> Long.parseLong(tree.name().substring(0, tree.name().indexOf('/'))))
                .collect(Collectors.toSet());
    }

    /** Drops the trees of a discarded generation. If that fails, {@link #retryDrops} tries again. */
    void dropTreesOf(long number) {
        try {
            dropTrees((generation, role) -> generation == number);
            undropped.remove(number);
        } catch (RuntimeException | Error e) {
            undropped.add(number);
            throw e;
        }
    }

    static String treeName(long generation, String role) {
        return generation + "/" + role;
    }

    /** Returns the tree with this name from each shard that has such a tree. */
    List<Tree> trees(String name) {
        return IntStream.range(0, heap().shardCount())
                .mapToObj(shard -> forest.find(shard, name))
                .filter(Objects::nonNull)
                .collect(Collectors.toList());
    }

    /**
     * Drops the selected trees in all shards.
     *
     * @param isUnwanted receives the generation number and the role that make up a tree's {@linkplain #treeName name},
     *     and returns true to drop the tree
     */
    void dropTrees(BiPredicate<Long, String> isUnwanted) {
        for (int shard = 0; shard < heap().shardCount(); shard++) {
            for (Tree tree : forest.trees(shard)) {
                int slash = tree.name().indexOf('/');
                if (slash > 0
                        && isUnwanted.test(
                                Long.parseLong(tree.name().substring(0, slash)),
                                tree.name().substring(slash + 1))) {
                    forest.drop(tree);
                    forest.untag(tree.name());
                }
            }
        }
    }
}
