package io.cassandrapmem.storage.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Salvage;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Sweep;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.partition.RepairRounds;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.cassandra.schema.TableId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The list of a heap's live generations, stored in one tree of shard 0. A generation exists from the commit that puts
 * its entry to the commit that removes the entry. Trees that belong to no listed generation are dropped when the store
 * is opened.
 *
 * <pre>
 * key    the table's id (16 bytes) and the generation's number (8 bytes), both big-endian
 * value  flags
 *        the generation's tag
 *        for a delta or a hot copy, the fields of its {@link Role}
 *        the {@link CompressionState}
 *        the column dictionary, the table's description and the repair rounds, each as a length and that many bytes
 *        to the end, for each complete index: its definition as a length and that many bytes, then its slot
 * </pre>
 *
 * <p>Each partition of a generation carries the generation's <b>tag</b>, so that a {@link Sweep} can find the
 * partitions if their tree is lost. The tag is random, because a generation's number can be reused while the partitions
 * of the earlier generation with that number are still on the garbage list.
 *
 * <p>Once the heap has a second segment, each entry also has a <b>copy</b> in another segment, whose key is the entry's
 * key plus one zero byte. The commit that changes an entry also replaces or removes the copy, so a copy is never out of
 * date. If there is no room for the copy, it is omitted, and the heap's housekeeping adds it later.
 *
 * <p>Callers of {@link #put} and {@link #remove} must hold the store's monitor. Housekeeping runs concurrently, under
 * the heap's monitor instead, and therefore reads an entry again inside the commit that changes it.
 */
final class Catalogue {
    static final String TREE = "catalogue";

    private static final Logger LOG = LoggerFactory.getLogger(Catalogue.class);
    private static final int KEY_BYTES = 24;
    private static final int ORPHAN = 0x01;
    /** Set if the entry contains a tag. Entries written in format 1 have none. */
    private static final int TAGGED = 0x02;

    /** Set if the entry contains a {@link CompressionState}. Entries written in format 1 have none. */
    private static final int HAS_COMPRESSION = 0x10;

    private static final int ALL_FLAGS = ORPHAN | TAGGED | HAS_COMPRESSION | Role.DELTA_FLAG | Role.HOT_FLAG;

    /** The tag of the catalogue's own entries. The tags of generations are negative. */
    private static final int OWN_TAG = 1;

    private static final int ROUNDS_PER_CHECK = 60;

    private final Forest forest;
    /** The tag of each generation, by generation number. */
    private final Map<Long, Integer> tags = new ConcurrentHashMap<>();
    /**
     * The heap's segment count at the last check for missing copies. Only housekeeping uses this field and
     * {@link #rounds}, under the heap's monitor.
     */
    private int checkedSegments;

    private long rounds;

    Catalogue(Forest forest) {
        this.forest = forest;
        forest.tag(TREE, OWN_TAG);
    }

    /** The decoded catalogue entry of one generation. Immutable. */
    static final class Item {
        final TableId table;
        final long number;
        final ColumnDictionary dictionary;
        final TableDescription description;
        final RepairRounds repairs;
        /** The slot of each complete index, by its definition. */
        final Map<String, Long> slots;
        /**
         * True if the generation's table did not exist at some start of the node. The rows must then not reappear in a
         * new table with the same id.
         */
        final boolean orphan;

        final Role role;
        final CompressionState compression;

        Item(
                TableId table,
                long number,
                ColumnDictionary dictionary,
                TableDescription description,
                RepairRounds repairs,
                Map<String, Long> slots,
                boolean orphan,
                Role role,
                CompressionState compression) {
            this.compression = compression;
            this.role = role;
            this.repairs = repairs;
            this.slots = slots;
            this.table = table;
            this.number = number;
            this.dictionary = dictionary;
            this.description = description;
            this.orphan = orphan;
        }
    }

    /**
     * Reads all entries. If the catalogue is damaged and {@code onDamage} does not throw, the whole heap is swept for
     * the entries that the tree no longer leads to.
     */
    List<Item> load(Consumer<HeapException> onDamage) {
        Map<Long, Item> items = new LinkedHashMap<>();
        Consumer<Entry> add = entry -> {
            Item item = decode(entry);
            items.putIfAbsent(item.number, item);
            storedTag(entry).ifPresent(tag -> tags.put(item.number, tag));
        };
        Tree tree = forest.find(0, TREE);
        AtomicBoolean incomplete = new AtomicBoolean(tree == null && !forest.isWhole());
        if (tree != null) {
            try (Pin pin = tree.shard().pin()) {
                Salvage.entries(pin, tree, onDamage.andThen(damage -> incomplete.set(true)))
                        .forEachRemaining(add);
            }
        }
        if (incomplete.get()) {
            Sweep.run(
                    forest,
                    stray -> {
                        try (Pin pin = stray.shard.pin()) {
                            add.accept(stray.read(pin));
                        } catch (HeapDamagedException e) {
                            onDamage.accept(e);
                        }
                    },
                    onDamage);
        }
        items.values().forEach(this::tagTrees);
        return List.copyOf(items.values());
    }

    void put(Item item) {
        byte[] value = encode(item, tagTrees(item));
        byte[] key = key(item);
        Tree tree = forest.open(0, TREE, Priority.DELETE);
        if (forest.heap().segmentCount() > 1) {
            try {
                tree.shard().commit(Priority.DELETE, commit -> {
                    tree.put(commit, key, value);
                    tree.putApart(commit, keyOfCopy(key), value, key);
                });
                return;
            } catch (HeapFullException e) {
                LOG.debug("An entry of the catalogue goes without its copy: {}", e.getMessage());
            }
        }
        tree.shard().commit(Priority.DELETE, commit -> {
            tree.put(commit, key, value);
            tree.remove(commit, keyOfCopy(key));
        });
    }

    void remove(Item item) {
        Tree tree = forest.open(0, TREE, Priority.RECLAIM);
        tree.shard().commit(Priority.RECLAIM, commit -> {
            tree.remove(commit, key(item));
            tree.remove(commit, keyOfCopy(key(item)));
        });
        forest.untag(partitionsOf(item));
        tags.remove(item.number);
    }

    /**
     * Registers a housekeeping task that adds tags to format 1 entries and creates missing copies. The task does so in
     * its first round, whenever the number of segments has changed, and otherwise once a minute.
     */
    void keepCopies() {
        forest.heap().addHousekeeping("copy the catalogue of " + forest.heap().location(), () -> {
            int segments = forest.heap().segmentCount();
            if (segments != checkedSegments || ++rounds % ROUNDS_PER_CHECK == 0) {
                checkedSegments = segments;
                Optional.ofNullable(forest.find(0, TREE)).ifPresent(this::addMissingTagsAndCopies);
            }
        });
    }

    private void addMissingTagsAndCopies(Tree tree) {
        List<byte[]> untagged = new ArrayList<>();
        List<byte[]> uncopied = new ArrayList<>();
        try (Pin pin = tree.shard().pin()) {
            Cursor cursor = tree.cursor(pin, Scan.ASCENDING);
            for (Entry entry = cursor.next(); entry != null; entry = cursor.next()) {
                byte[] key = entry.key();
                if (storedTag(entry).isEmpty()) {
                    untagged.add(key);
                }
                if (key.length == KEY_BYTES && checkedSegments > 1 && !tree.liesApart(pin, keyOfCopy(key), key)) {
                    uncopied.add(key);
                }
            }
        }
        untagged.forEach(key -> commitIfRoom(tree, key, (commit, entry) -> {
            Item item = decode(entry);
            tree.put(commit, key, encode(item, requireNonNull(tags.get(item.number))));
        }));
        uncopied.forEach(key -> commitIfRoom(tree, key, (commit, entry) -> {
            if (storedTag(entry).isPresent()) {
                tree.putApart(commit, keyOfCopy(key), entry.value(), key);
            }
        }));
    }

    /** Commits a change to the entry under {@code key}, unless the entry has been removed or the heap has no room. */
    private static void commitIfRoom(Tree tree, byte[] key, BiConsumer<Commit, Entry> change) {
        try {
            tree.shard()
                    .commit(
                            Priority.WRITE,
                            commit -> Optional.ofNullable(tree.get(commit, key))
                                    .ifPresent(entry -> change.accept(commit, entry)));
        } catch (HeapFullException e) {
            LOG.debug("An entry of the catalogue waits for room: {}", e.getMessage());
        }
    }

    /** Makes the generation's partition trees use its tag, choosing a tag if it has none yet. Returns the tag. */
    private int tagTrees(Item item) {
        Integer tag = tags.get(item.number);
        if (tag == null) {
            do {
                tag = ThreadLocalRandom.current().nextInt(Integer.MIN_VALUE, 0);
            } while (tags.containsValue(tag));
            tags.put(item.number, tag);
        }
        forest.tag(partitionsOf(item), tag);
        return tag;
    }

    private static String partitionsOf(Item item) {
        return Store.treeName(item.number, Generation.PARTITIONS);
    }

    private static byte[] encode(Item item, int tag) {
        Output out = new Output();
        out.writeByte(TAGGED | HAS_COMPRESSION | (item.orphan ? ORPHAN : 0) | item.role.flag());
        out.writeUnsignedVInt(Integer.toUnsignedLong(tag));
        item.role.write(out);
        item.compression.write(out);
        out.writeSized(item.dictionary.encode());
        out.writeSized(item.description.bytes());
        out.writeSized(item.repairs.encode());
        item.slots.forEach((definition, slot) -> {
            out.writeSized(definition.getBytes(UTF_8));
            out.writeUnsignedVInt(slot);
        });
        return out.toByteArray();
    }

    private static OptionalInt storedTag(Entry entry) {
        Input in = new Input(entry.array(), entry.valueOffset(), entry.valueLength());
        return (in.readByte() & TAGGED) == 0 ? OptionalInt.empty() : OptionalInt.of((int) in.readUnsignedVInt());
    }

    private static byte[] keyOfCopy(byte[] key) {
        return Arrays.copyOf(key, KEY_BYTES + 1);
    }

    private static byte[] key(Item item) {
        UUID id = item.table.asUUID();
        return ByteBuffer.allocate(KEY_BYTES)
                .putLong(id.getMostSignificantBits())
                .putLong(id.getLeastSignificantBits())
                .putLong(item.number)
                .array();
    }

    private static Item decode(Entry entry) {
        ByteBuffer key = ByteBuffer.wrap(entry.key());
        Input in = new Input(entry.array(), entry.valueOffset(), entry.valueLength());
        int flags = in.readByte();
        if (key.remaining() < KEY_BYTES || key.remaining() > KEY_BYTES + 1 || (flags & ~ALL_FLAGS) != 0) {
            throw new FormatException("An entry of the catalogue has a key of " + key.remaining()
                    + " bytes and the flags " + flags + ".");
        }
        boolean orphan = (flags & ORPHAN) != 0;
        if ((flags & TAGGED) != 0) {
            in.readUnsignedVInt();
        }
        Role role = Role.read(flags, in);
        CompressionState compression =
                (flags & HAS_COMPRESSION) != 0 ? CompressionState.read(in) : CompressionState.UNCONVERTED;
        return new Item(
                TableId.fromUUID(new UUID(key.getLong(), key.getLong())),
                key.getLong(),
                ColumnDictionary.decode(in.readSized()),
                new TableDescription(in.readSized()),
                RepairRounds.decode(in.readSized()),
                readSlots(in),
                orphan,
                role,
                compression);
    }

    private static Map<String, Long> readSlots(Input in) {
        Map<String, Long> slots = new HashMap<>();
        while (in.remaining() > 0) {
            slots.put(new String(in.readSized(), UTF_8), in.readUnsignedVInt());
        }
        return Map.copyOf(slots);
    }
}
