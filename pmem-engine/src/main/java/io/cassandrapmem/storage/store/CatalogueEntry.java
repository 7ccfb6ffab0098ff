package io.cassandrapmem.storage.store;

import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.partition.RepairRounds;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * The in-memory copy of a generation's catalogue entry, and the operations that change the entry. No entry is stored
 * until the generation's first write, so a generation without writes takes no space. Until then, the role, repair
 * rounds and index slots are kept only in memory.
 *
 * <p>Invariants: a change to a stored entry is durable before the fields show it, and nothing is stored once the
 * generation is retired. Every change requires the generation's monitor. The fields are volatile and their values
 * immutable, so any thread may read them without a lock.
 */
final class CatalogueEntry {
    private final Generation generation;
    /** The entry as last stored, or null if the generation has never been written to. */
    private volatile Catalogue.@Nullable Item item;

    private volatile RepairRounds repairs = RepairRounds.NONE;
    private volatile Map<String, Long> slots = Map.of();
    private volatile Role role = Role.SOLE;
    private volatile CompressionState compression = CompressionState.NEW;
    private volatile boolean retired;

    CatalogueEntry(Generation generation, Catalogue.@Nullable Item item) {
        this.generation = generation;
        this.item = item;
        if (item != null) {
            repairs = item.repairs;
            slots = item.slots;
            role = item.role;
            compression = item.compression;
        }
    }

    boolean isRecorded() {
        return item != null;
    }

    Optional<Catalogue.Item> item() {
        return Optional.ofNullable(item);
    }

    ColumnDictionary dictionary() {
        Catalogue.Item recorded = item;
        return recorded == null ? ColumnDictionary.EMPTY : recorded.dictionary;
    }

    RepairRounds repairs() {
        return repairs;
    }

    /** Returns the slot of each complete index, by the index's definition. */
    Map<String, Long> slots() {
        return slots;
    }

    boolean isOrphan() {
        return item().filter(recorded -> recorded.orphan).isPresent();
    }

    boolean isRetired() {
        return retired;
    }

    /** Stores the entry with this schema and dictionary, creating the entry if there is none yet. */
    void record(TableMetadata table, ColumnDictionary dictionary) {
        save(new Catalogue.Item(
                table.id,
                generation.number(),
                dictionary,
                TableDescription.of(table),
                repairs,
                slots,
                isOrphan(),
                role,
                compression));
    }

    Role role() {
        return role;
    }

    void setRole(Role next) {
        amend(repairs, slots, isOrphan(), next, compression);
    }

    CompressionState compression() {
        return compression;
    }

    void setCompression(CompressionState next) {
        amend(repairs, slots, isOrphan(), role, next);
    }

    void setRepairs(RepairRounds next) {
        amend(next, slots, isOrphan(), role, compression);
    }

    /**
     * Sets an index's slot, or removes the index if {@code slot} is null. Returns the index's previous slot, if any.
     */
    Optional<Long> setSlot(String definition, @Nullable Long slot) {
        Map<String, Long> next = new HashMap<>(slots);
        Long old = slot == null ? next.remove(definition) : next.put(definition, slot);
        amend(repairs, Map.copyOf(next), isOrphan(), role, compression);
        return Optional.ofNullable(old);
    }

    void markOrphan() {
        amend(repairs, slots, true, role, compression);
    }

    void retire() {
        assert Thread.holdsLock(generation);
        if (!retired) {
            item().ifPresent(generation.store()::erase);
        }
        retired = true;
    }

    private void amend(
            RepairRounds nextRepairs,
            Map<String, Long> nextSlots,
            boolean orphan,
            Role nextRole,
            CompressionState nextCompression) {
        assert Thread.holdsLock(generation);
        item().ifPresent(old -> save(new Catalogue.Item(
                old.table,
                old.number,
                old.dictionary,
                old.description,
                nextRepairs,
                nextSlots,
                orphan,
                nextRole,
                nextCompression)));
        compression = nextCompression;
        role = nextRole;
        repairs = nextRepairs;
        slots = nextSlots;
    }

    private void save(Catalogue.Item next) {
        assert Thread.holdsLock(generation);
        if (!retired) {
            generation.store().record(generation, next);
            item = next;
        }
    }
}
