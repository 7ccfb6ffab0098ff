package io.cassandrapmem.storage.store;

import com.google.common.hash.Hashing;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Sweep;
import io.cassandrapmem.art.tree.Tree;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The two stored copies of one compression dictionary. Every compressed row depends on the dictionary, so no single
 * fault may take both: each copy is the only entry of a tree of its own, in the first and in the last shard, and in
 * different segments once the heap has two. The leaves are tagged, so a sweep finds a copy whose tree is lost.
 *
 * <p>A copy counts only if it has the checksum that the catalogue lists. Immutable. One thread at a time may change
 * the copies.
 */
final class DictionaryCopies {
    static final int COPIES = 2;

    private static final Logger LOG = LoggerFactory.getLogger(DictionaryCopies.class);
    private static final String ROLE = "dictionary-";
    private static final byte[] KEY = {};

    private final Forest forest;
    private final long generation;
    private final int id;
    private final int checksum;

    DictionaryCopies(Forest forest, long generation, int id, int checksum) {
        this.forest = forest;
        this.generation = generation;
        this.id = id;
        this.checksum = checksum;
    }

    static int checksumOf(byte[] dictionary) {
        return Hashing.crc32c().hashBytes(dictionary).asInt();
    }

    /** Returns whether a generation's tree with this role holds a dictionary that the state does not list. */
    static boolean isLeftover(String role, CompressionState state) {
        return role.startsWith(ROLE) && state.checksums.keySet().stream().noneMatch(id -> role.startsWith(roleOf(id)));
    }

    private static String roleOf(int id) {
        return ROLE + id + "-";
    }

    private String name(int copy) {
        return Store.treeName(generation, roleOf(id) + copy);
    }

    private int shard(int copy) {
        return copy * (forest.heap().shardCount() - 1);
    }

    /** Makes the copies carry their tags, also when defragmentation moves them. */
    void tag() {
        for (int copy = 0; copy < COPIES; copy++) {
            // A generation's tag is negative, and the catalogue's is small.
            forest.tag(name(copy), 1 << 30 | (checksum >>> 3) << 1 | copy);
        }
    }

    void untag() {
        for (int copy = 0; copy < COPIES; copy++) {
            forest.untag(name(copy));
        }
    }

    /** Returns the dictionary, or empty if neither tree leads to a sound copy. */
    Optional<byte[]> load() {
        return read(0).or(() -> read(1));
    }

    /** Searches the whole heap for a sound copy. No thread may change the heap meanwhile. */
    Optional<byte[]> sweep() {
        List<byte[]> found = new ArrayList<>();
        Sweep.run(
                forest,
                stray -> {
                    if (stray.treeName.equals(name(0)) || stray.treeName.equals(name(1))) {
                        try (Pin pin = stray.shard.pin()) {
                            ifSound(stray.read(pin)).ifPresent(found::add);
                        } catch (HeapDamagedException e) {
                            LOG.debug("A copy of {} is damaged: {}", this, e.damage());
                        }
                    }
                },
                damage -> LOG.debug("The search for {} skips a part of the heap: {}", this, damage.getMessage()));
        return found.stream().findAny();
    }

    private Optional<byte[]> read(int copy) {
        Tree tree = forest.find(shard(copy), name(copy));
        if (tree == null) {
            return Optional.empty();
        }
        try (Pin pin = tree.shard().pin()) {
            return ifSound(tree.get(pin, KEY));
        } catch (HeapDamagedException e) {
            LOG.warn("One of the two copies of {} is damaged. {}", this, e.damage());
            return Optional.empty();
        }
    }

    private Optional<byte[]> ifSound(@Nullable Entry entry) {
        return Optional.ofNullable(entry).map(Entry::value).filter(bytes -> checksumOf(bytes) == checksum);
    }

    /**
     * Durably stores each copy that is missing or damaged, and moves the second copy if it shares a segment with the
     * first and there is room elsewhere.
     */
    void keep(byte[] dictionary) {
        tag();
        Tree first = soundTree(0, dictionary);
        Tree second = soundTree(1, dictionary);
        BitSet avoided = segmentsOf(first);
        if (forest.heap().segmentCount() > avoided.cardinality()
                && segmentsOf(second).intersects(avoided)) {
            try {
                second.shard().commit(Priority.WRITE, commit -> second.putAvoiding(commit, KEY, dictionary, avoided));
            } catch (HeapFullException e) {
                LOG.debug("Both copies of {} stay in one segment for now: {}", this, e.getMessage());
            }
        }
    }

    private Tree soundTree(int copy, byte[] dictionary) {
        boolean isSound = read(copy).isPresent();
        if (!isSound) {
            // A damaged tree cannot be changed, only dropped.
            Optional.ofNullable(forest.find(shard(copy), name(copy))).ifPresent(forest::drop);
        }
        // Even a full heap must be able to replace a damaged copy.
        Tree tree = forest.open(shard(copy), name(copy), Priority.DELETE);
        if (!isSound) {
            tree.shard().commit(Priority.DELETE, commit -> tree.put(commit, KEY, dictionary));
        }
        return tree;
    }

    long sizeBytes() {
        long bytes = 0;
        for (int copy = 0; copy < COPIES; copy++) {
            Tree tree = forest.find(shard(copy), name(copy));
            if (tree != null) {
                try (Pin pin = tree.shard().pin()) {
                    bytes += tree.sizeBytes(pin);
                }
            }
        }
        return bytes;
    }

    private static BitSet segmentsOf(Tree tree) {
        try (Pin pin = tree.shard().pin()) {
            return tree.segmentsOf(pin, KEY);
        }
    }

    @Override
    public String toString() {
        return "compression dictionary " + id + " of generation " + generation + " in "
                + forest.heap().location();
    }
}
