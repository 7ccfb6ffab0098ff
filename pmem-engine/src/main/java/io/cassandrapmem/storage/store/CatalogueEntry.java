package io.cassandrapmem.storage.store;

import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.partition.RepairRounds;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * A generation's entry in the catalogue, kept in step with it. There is none until the first write, so a generation that takes
 * no write costs nothing. The generation's monitor guards every change.
 */
final class CatalogueEntry {
    private final Generation generation;
    private volatile Catalogue.@Nullable Item item;
    private volatile RepairRounds repairs = RepairRounds.NONE;
    private volatile Map<String, Long> slots = Map.of();
    private volatile boolean retired;

    CatalogueEntry(Generation generation, Catalogue.@Nullable Item item) {
        this.generation = generation;
        this.item = item;
        if (item != null) {
            repairs = item.repairs;
            slots = item.slots;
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

    /** The slot of each complete index. */
    Map<String, Long> slots() {
        return slots;
    }

    boolean isOrphan() {
        return item().filter(recorded -> recorded.orphan).isPresent();
    }

    boolean isRetired() {
        return retired;
    }

    void record(TableMetadata table, ColumnDictionary dictionary) {
        save(new Catalogue.Item(
                table.id, generation.number(), dictionary, TableDescription.of(table), repairs, slots, isOrphan()));
    }

    void setRepairs(RepairRounds next) {
        amend(next, slots, isOrphan());
    }

    /** Null removes the index. Returns the slot that it had. */
    Optional<Long> setSlot(String definition, @Nullable Long slot) {
        Map<String, Long> next = new HashMap<>(slots);
        Long old = slot == null ? next.remove(definition) : next.put(definition, slot);
        amend(repairs, Map.copyOf(next), isOrphan());
        return Optional.ofNullable(old);
    }

    void markOrphan() {
        amend(repairs, slots, true);
    }

    void retire() {
        if (!retired) {
            item().ifPresent(generation.store()::erase);
        }
        retired = true;
    }

    private void amend(RepairRounds nextRepairs, Map<String, Long> nextSlots, boolean orphan) {
        item().ifPresent(old -> save(new Catalogue.Item(
                old.table, old.number, old.dictionary, old.description, nextRepairs, nextSlots, orphan)));
        repairs = nextRepairs;
        slots = nextSlots;
    }

    private void save(Catalogue.Item next) {
        if (!retired) {
            generation.store().record(generation, next);
            item = next;
        }
    }
}
