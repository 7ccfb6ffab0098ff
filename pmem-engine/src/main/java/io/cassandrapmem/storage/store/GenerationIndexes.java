package io.cassandrapmem.storage.store;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.partition.EntryScan;
import io.cassandrapmem.storage.partition.IndexFunction;
import io.cassandrapmem.storage.partition.IndexTree;
import io.cassandrapmem.storage.partition.PartitionTree;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.function.ToLongBiFunction;
import java.util.stream.Stream;
import javax.annotation.concurrent.GuardedBy;
import org.jspecify.annotations.Nullable;

/**
 * A generation's secondary indexes. Each index occupies a numbered <b>slot</b>, which is one tree in each shard that
 * the generation has written to. The catalogue maps the definition of each complete index to its slot. A slot that is
 * not in the catalogue is being built or dropped, and its trees are dropped when the heap is next opened.
 *
 * <p>Invariant: a complete index has the entries of all rows. So before the first write after the heap is opened, each
 * complete index must be either {@linkplain #attach attached} or {@linkplain #dropUnattached dropped}.
 *
 * <p>Thread-safe. The generation's monitor guards every change to the slots and to {@link #maintained}. Queries and
 * size estimates read both without that monitor.
 */
public final class GenerationIndexes {
    private static final String ROLE = "index-";

    private final Generation generation;
    private final CatalogueEntry catalogueEntry;
    private final Forest forest;
    /** The index function of each slot that writes maintain. */
    private final Map<Long, IndexFunction> maintained = new ConcurrentHashMap<>();

    @GuardedBy("generation")
    private long lastSlot;

    GenerationIndexes(Generation generation, CatalogueEntry catalogueEntry) {
        this.generation = generation;
        this.catalogueEntry = catalogueEntry;
        this.forest = generation.store().forest();
        this.lastSlot =
                catalogueEntry.slots().values().stream().max(Long::compare).orElse(0L);
    }

    public boolean isComplete(String definition) {
        return catalogueEntry.slots().containsKey(definition);
    }

    /**
     * Makes writes maintain a complete index. In a generation that has never been written to, any index is complete,
     * and gets a slot here. Otherwise this method does nothing for an index that has yet to be built.
     */
    public void attach(String definition, IndexFunction function) {
        synchronized (generation) {
            if (!catalogueEntry.isRecorded() && !isComplete(definition)) {
                catalogueEntry.setSlot(definition, ++lastSlot);
            }
            Long slot = catalogueEntry.slots().get(definition);
            if (slot != null) {
                maintain(slot, function);
            }
        }
    }

    /**
     * Allocates a slot, makes writes maintain it, and returns its number. The caller must wait for the writes that are
     * in progress to finish, and then {@linkplain CommitBatch#backfill backfill} the slot.
     */
    public long beginBuild(IndexFunction function) {
        synchronized (generation) {
            maintain(++lastSlot, function);
            return lastSlot;
        }
    }

    /**
     * Durably records {@code slot} as the complete index for {@code definition}.
     *
     * @return the index's previous slot, if any, which the caller must {@link #drop} once no reader uses it
     */
    public Optional<Long> finishBuild(String definition, long slot) {
        synchronized (generation) {
            assert maintained.containsKey(slot) : "A complete index must be maintained by writes";
            return catalogueEntry.setSlot(definition, slot);
        }
    }

    /**
     * Durably removes an index from the catalogue.
     *
     * @return the index's slot, if it had one, which the caller must {@link #drop} once no reader uses it
     */
    public Optional<Long> forget(String definition) {
        synchronized (generation) {
            return catalogueEntry.setSlot(definition, null);
        }
    }

    /** Stops maintaining a slot and drops its trees. The catalogue must not refer to the slot. */
    public void drop(long slot) {
        synchronized (generation) {
            maintained.remove(slot);
            generation.trees().forEach(this::installIndexTrees);
        }
        for (Tree tree : trees(slot)) {
            // An empty commit takes the shard's lock, and so waits for any commit that began while the tree was still
            // maintained.
            tree.shard().commit(Priority.RECLAIM, commit -> {});
            forest.drop(tree);
        }
    }

    /** Removes each complete index that has not been attached, because the next write would make it stale. */
    public void dropUnattached() {
        synchronized (generation) {
            catalogueEntry.slots().forEach((definition, slot) -> {
                if (!maintained.containsKey(slot)) {
                    forget(definition).ifPresent(this::drop);
                }
            });
        }
    }

    /**
     * Returns the entries of a complete index between two keys, in key order. Neither bound may equal an entry's key.
     * The iterator need not be closed.
     *
     * @param high the upper bound, or null for none
     */
    public Iterator<Entry> scan(String definition, byte[] low, byte @Nullable [] high, boolean forward) {
        Predicate<Entry> isOutside = outside(low, high);
        Comparator<Entry> ascending = Entry::compareKeyTo;
        return Iterators.mergeSorted(
                Lists.transform(
                        trees(completeSlot(definition)),
                        tree -> new EntryScan(
                                tree, forward ? low : high, true, forward, isOutside, Tree.MAX_VALUE_BYTES)),
                forward ? ascending : ascending.reversed());
    }

    /**
     * Returns the entries that {@link #scan} would, in no particular order, or an empty optional if they exceed either
     * limit. Each shard's entries are read while the shard's writers are blocked. A scan, in contrast, can miss a row
     * whose entry a concurrent write moves from ahead of the scan's position to behind it.
     */
    public Optional<List<Entry>> collect(
            String definition, byte[] low, byte @Nullable [] high, int maxEntries, long maxBytes) {
        List<Entry> entries = new ArrayList<>();
        long[] bytes = {0};
        BooleanSupplier fits = () -> entries.size() <= maxEntries && bytes[0] <= maxBytes;
        for (Tree tree : trees(completeSlot(definition))) {
            EntryScan scan = new EntryScan(tree, low, true, true, outside(low, high), Tree.MAX_VALUE_BYTES);
            tree.shard().betweenCommits(() -> {
                while (fits.getAsBoolean() && scan.hasNext()) {
                    Entry entry = scan.next();
                    entries.add(entry);
                    bytes[0] += entry.array().length;
                }
            });
            if (!fits.getAsBoolean()) {
                return Optional.empty();
            }
        }
        return Optional.of(entries);
    }

    private long completeSlot(String definition) {
        Long slot = catalogueEntry.slots().get(definition);
        if (slot == null) {
            throw new HeapException("An index of " + generation.format().metadata() + " is being built or dropped.");
        }
        return slot;
    }

    private static Predicate<Entry> outside(byte[] low, byte @Nullable [] high) {
        return entry -> entry.compareKeyTo(low) < 0 || (high != null && entry.compareKeyTo(high) > 0);
    }

    public long count(String definition) {
        return sum(Stream.ofNullable(catalogueEntry.slots().get(definition)), Tree::entries);
    }

    long sizeBytes() {
        return sum(
                Stream.concat(catalogueEntry.slots().values().stream(), maintained.keySet().stream())
                        .distinct(),
                Tree::sizeBytes);
    }

    private long sum(Stream<Long> slots, ToLongBiFunction<Tree, View> figure) {
        return slots.flatMap(slot -> trees(slot).stream())
                .mapToLong(tree -> {
                    try (Pin pin = tree.shard().pin()) {
                        return figure.applyAsLong(tree, pin);
                    }
                })
                .sum();
    }

    /** Reads every entry of every complete index, and thereby checks the entries for damage. */
    void verify() {
        catalogueEntry
                .slots()
                .keySet()
                .forEach(definition -> scan(definition, new byte[0], null, true).forEachRemaining(checked -> {}));
    }

    /**
     * Returns whether the generation's tree with this role belongs to an index slot that the catalogue does not list.
     */
    boolean isLeftover(String role) {
        return role.startsWith(ROLE)
                && !catalogueEntry.slots().containsValue(Long.valueOf(role.substring(ROLE.length())));
    }

    /**
     * Tells one shard's partition tree which index trees its writes must maintain, creating any that are missing. The
     * caller must hold the generation's monitor.
     */
    void installIndexTrees(PartitionTree partitions) {
        assert Thread.holdsLock(generation);
        Map<Long, IndexTree> trees = new HashMap<>();
        maintained.forEach((slot, function) -> trees.put(
                slot, new IndexTree(function, forest.open(partitions.shard(), treeName(slot), Priority.DELETE))));
        partitions.maintain(trees);
    }

    @GuardedBy("generation")
    private void maintain(long slot, IndexFunction function) {
        maintained.put(slot, function);
        generation.trees().forEach(this::installIndexTrees);
    }

    private List<Tree> trees(long slot) {
        return generation.store().trees(treeName(slot));
    }

    private String treeName(long slot) {
        return Store.treeName(generation.number(), ROLE + slot);
    }
}
