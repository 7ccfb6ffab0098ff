package io.cassandrapmem.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Salvage;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.format.ColumnDictionary;
import io.cassandrapmem.format.FormatException;
import io.cassandrapmem.format.Input;
import io.cassandrapmem.format.Output;
import io.cassandrapmem.partition.Repairs;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.cassandra.schema.TableId;

/**
 * The live generations of a heap, in one tree of its first shard. A generation exists from the commit that puts its entry
 * to the commit that removes it; trees that belong to none are leftovers.
 *
 * <pre>
 * key    the table's id (16 bytes), the generation's number (8), both big-endian
 * value  flags; the column dictionary, the table's description and its repairs, each a length and that many bytes;
 *        then to the end, for each complete index: its definition in the same way, and its slot
 * </pre>
 */
final class Catalogue {
    static final String TREE = "catalogue";
    private static final int KEY_BYTES = 24;
    private static final int ORPHAN = 0x01;

    private final Forest forest;

    Catalogue(Forest forest) {
        this.forest = forest;
    }

    /** What the catalogue knows of a generation. */
    static final class Item {
        final TableId table;
        final long number;
        final ColumnDictionary dictionary;
        final Description description;
        final Repairs repairs;
        /** The slot of each complete index, by its definition. */
        final Map<String, Long> slots;
        /** Its table was gone at a start, so it must not come back with a new table of the same id. */
        final boolean orphan;

        Item(
                TableId table,
                long number,
                ColumnDictionary dictionary,
                Description description,
                Repairs repairs,
                Map<String, Long> slots,
                boolean orphan) {
            this.repairs = repairs;
            this.slots = slots;
            this.table = table;
            this.number = number;
            this.dictionary = dictionary;
            this.description = description;
            this.orphan = orphan;
        }
    }

    List<Item> load(Consumer<HeapException> onDamage) {
        List<Item> items = new ArrayList<>();
        Tree tree = forest.find(0, TREE);
        if (tree != null) {
            try (Pin pin = tree.shard().pin()) {
                Salvage.entries(pin, tree, onDamage).forEachRemaining(entry -> items.add(decode(entry)));
            }
        }
        return items;
    }

    void put(Item item) {
        Output out = new Output();
        out.writeByte(item.orphan ? ORPHAN : 0);
        out.writeSized(item.dictionary.encode());
        out.writeSized(item.description.bytes());
        out.writeSized(item.repairs.encode());
        item.slots.forEach((definition, slot) -> {
            out.writeSized(definition.getBytes(UTF_8));
            out.writeUnsignedVInt(slot);
        });
        Tree tree = forest.open(0, TREE, Priority.DELETE);
        tree.shard().commit(Priority.DELETE, commit -> tree.put(commit, key(item), out.toByteArray()));
    }

    void remove(Item item) {
        Tree tree = forest.open(0, TREE, Priority.RECLAIM);
        tree.shard().commit(Priority.RECLAIM, commit -> tree.remove(commit, key(item)));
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
        if (key.remaining() != KEY_BYTES || (flags & ~ORPHAN) != 0) {
            throw new FormatException("An entry of the catalogue has a key of " + key.remaining()
                    + " bytes and the flags " + flags + ".");
        }
        boolean orphan = flags == ORPHAN;
        return new Item(
                TableId.fromUUID(new UUID(key.getLong(), key.getLong())),
                key.getLong(),
                ColumnDictionary.decode(in.readSized()),
                new Description(in.readSized()),
                Repairs.decode(in.readSized()),
                readSlots(in),
                orphan);
    }

    private static Map<String, Long> readSlots(Input in) {
        Map<String, Long> slots = new HashMap<>();
        while (in.remaining() > 0) {
            slots.put(new String(in.readSized(), UTF_8), in.readUnsignedVInt());
        }
        return Map.copyOf(slots);
    }
}
