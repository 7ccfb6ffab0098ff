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
import org.jspecify.annotations.Nullable;

/**
 * A generation's secondary indexes. Each has a numbered <b>slot</b>: a tree in every shard. The catalogue names the slots that
 * are complete, by their index's definition. Any other is being built, and is a leftover after a crash.
 *
 * <p>A complete index must be {@linkplain #attach attached} before the first write, or else {@linkplain #dropUnattached dropped}.
 * The generation's monitor guards every change.
 */
public final class GenerationIndexes {
    private static final String ROLE = "index-";

    private final Generation generation;
    private final CatalogueEntry registration;
    private final Forest forest;
    /** The slots that writes maintain. */
    private final Map<Long, IndexFunction> maintained = new ConcurrentHashMap<>();

    private long lastSlot;

    GenerationIndexes(Generation generation, CatalogueEntry registration) {
        this.generation = generation;
        this.registration = registration;
        this.forest = generation.store().forest();
        this.lastSlot =
                registration.slots().values().stream().max(Long::compare).orElse(0L);
    }

    public boolean isComplete(String definition) {
        return registration.slots().containsKey(definition);
    }

    /** Has writes maintain an index that is complete, as any is in a generation that has never been written to. */
    public void attach(String definition, IndexFunction indexing) {
        synchronized (generation) {
            if (!registration.isRecorded() && !isComplete(definition)) {
                registration.setSlot(definition, ++lastSlot);
            }
            Long slot = registration.slots().get(definition);
            if (slot != null) {
                maintain(slot, indexing);
            }
        }
    }

    /** Has writes maintain a new slot. Once those under way have ended, the caller {@linkplain CommitBatch#backfill backfills} it. */
    public long beginBuild(IndexFunction indexing) {
        synchronized (generation) {
            maintain(++lastSlot, indexing);
            return lastSlot;
        }
    }

    /** Durably makes a slot the index's. Returns the one that it had, to be dropped when no reader is left. */
    public Optional<Long> finishBuild(String definition, long slot) {
        synchronized (generation) {
            return registration.setSlot(definition, slot);
        }
    }

    /** Durably ends an index. Returns its slot, to be dropped when no reader is left. */
    public Optional<Long> forget(String definition) {
        synchronized (generation) {
            return registration.setSlot(definition, null);
        }
    }

    public void drop(long slot) {
        synchronized (generation) {
            maintained.remove(slot);
            generation.trees().forEach(this::equip);
        }
        for (Tree tree : trees(slot)) {
            // An empty commit waits out any that began while the tree was still maintained.
            tree.shard().commit(Priority.RECLAIM, commit -> {});
            forest.drop(tree);
        }
    }

    public void dropUnattached() {
        synchronized (generation) {
            registration.slots().forEach((definition, slot) -> {
                if (!maintained.containsKey(slot)) {
                    forget(definition).ifPresent(this::drop);
                }
            });
        }
    }

    /**
     * The entries of a complete index that lie between two keys, neither of which is an entry's. It need not be closed.
     *
     * @param high null for no bound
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
     * The same entries in no order, or none if they exceed a limit. Each shard's are those of one moment: a scan would
     * miss a row whose entry moves from ahead of it to behind it.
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
        Long slot = registration.slots().get(definition);
        if (slot == null) {
            throw new HeapException("An index of " + generation.format().metadata() + " is being built or dropped.");
        }
        return slot;
    }

    private static Predicate<Entry> outside(byte[] low, byte @Nullable [] high) {
        return entry -> entry.compareKeyTo(low) < 0 || (high != null && entry.compareKeyTo(high) > 0);
    }

    public long count(String definition) {
        return sum(Stream.ofNullable(registration.slots().get(definition)), Tree::entries);
    }

    long sizeBytes() {
        return sum(
                Stream.concat(registration.slots().values().stream(), maintained.keySet().stream())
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

    /** Reads every entry, and so checks it. */
    public void verify() {
        registration
                .slots()
                .keySet()
                .forEach(definition -> scan(definition, new byte[0], null, true).forEachRemaining(checked -> {}));
    }

    /** Whether a tree of the generation is that of a build that never finished. */
    boolean isLeftover(String role) {
        return role.startsWith(ROLE)
                && !registration.slots().containsValue(Long.valueOf(role.substring(ROLE.length())));
    }

    /** Gives a shard's partitions the trees that their writes must maintain. */
    void equip(PartitionTree partitions) {
        Map<Long, IndexTree> trees = new HashMap<>();
        maintained.forEach((slot, indexing) -> trees.put(
                slot, new IndexTree(indexing, forest.open(partitions.shard(), treeName(slot), Priority.DELETE))));
        partitions.maintain(trees);
    }

    private void maintain(long slot, IndexFunction indexing) {
        maintained.put(slot, indexing);
        generation.trees().forEach(this::equip);
    }

    private List<Tree> trees(long slot) {
        return generation.store().trees(treeName(slot));
    }

    private String treeName(long slot) {
        return Store.treeName(generation.number(), ROLE + slot);
    }
}
