package io.cassandrapmem.storage.partition;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Salvage;
import io.cassandrapmem.art.tree.Sweep;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Keys;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.utils.AbstractIterator;
import org.jspecify.annotations.Nullable;

/**
 * Reads, in token order, all that damage has left of a table's partitions. It never gives a row that it cannot vouch for,
 * nor one that an unreadable range tombstone may have deleted.
 *
 * <p>The trees must be at rest: no write, purge or defragmentation may touch them. It pins their shards until it is closed.
 */
public final class Salvager extends AbstractIterator<UnfilteredRowIterator> {
    private final TableContext table;
    private final Losses losses;
    private final List<Pin> pins = new ArrayList<>();
    private final Iterator<Found> found;
    private @Nullable Entry previous;

    /** Hears of each thing that is left out. */
    public interface Losses {
        /** The partition is the one that lacks a part, or null if whole ones are lost, whose keys are not known. */
        void accept(@Nullable DecoratedKey partition, RuntimeException cause);
    }

    /** Takes the table's trees of partitions, one for each shard. */
    public Salvager(TableContext table, List<Tree> trees, Losses losses) {
        this.table = table;
        this.losses = losses;
        List<Iterator<Found>> shards = new ArrayList<>();
        for (Tree tree : trees) {
            Pin pin = tree.shard().pin();
            pins.add(pin);
            shards.add(Iterators.transform(
                    Salvage.entries(pin, tree, damage -> losses.accept(null, damage)), entry -> new Found(pin, entry)));
        }
        this.found = Iterators.mergeSorted(shards, (one, other) -> one.entry.compareKeyTo(other.entry));
    }

    /** Takes partitions of the table that a sweep has found, in the order of their keys and each key once. */
    public Salvager(TableContext table, Collection<Sweep.Stray> strays, Losses losses) {
        this.table = table;
        this.losses = losses;
        Map<Shard, Pin> byShard = new HashMap<>();
        strays.forEach(stray -> byShard.computeIfAbsent(stray.shard, Shard::pin));
        pins.addAll(byShard.values());
        this.found = strays.stream()
                .flatMap(stray -> read(stray, requireNonNull(byShard.get(stray.shard)), losses).stream())
                .iterator();
    }

    private static Optional<Found> read(Sweep.Stray stray, Pin pin, Losses losses) {
        try {
            return Optional.of(new Found(pin, stray.read(pin)));
        } catch (HeapDamagedException e) {
            losses.accept(null, e);
            return Optional.empty();
        }
    }

    @Override
    protected UnfilteredRowIterator computeNext() {
        while (found.hasNext()) {
            Found next = found.next();
            DecoratedKey key = null;
            try {
                key = Keys.decodePartition(next.entry.key(), table.format().metadata().partitioner);
                requireOrder(previous, next.entry);
                previous = next.entry;
                return read(key, next.entry, next.pin);
            } catch (FormatException e) {
                losses.accept(key, e);
            }
        }
        return endOfData();
    }

    /** Where commits were lost, a reference can lead to a sound block that belongs elsewhere. */
    static void requireOrder(@Nullable Entry previous, Entry next) {
        if (previous != null && previous.compareKeyTo(next) >= 0) {
            throw new FormatException("An entry is out of order.");
        }
    }

    private UnfilteredRowIterator read(DecoratedKey key, Entry entry, Pin pin) {
        ReadSelection all = new ReadSelection(
                Slices.ALL,
                ColumnFilter.selection(StoredPartition.columnsOf(table.format().metadata())),
                false);
        Input in = PartitionHeader.input(entry);
        PartitionHeader header = PartitionHeader.read(in);
        PartitionContent content = header.content(entry, in, table.format(), pin);
        if (header.wide) {
            return new WideRemains(table, key, pin, entry, all.columns, losses).rows(header.deletion);
        }
        // A trial, because whoever writes the partition out cannot take half of it back.
        PartitionRows.of(table, key, header.deletion, content, all, null).forEachRemaining(decoded -> {});
        return PartitionRows.of(table, key, header.deletion, content, all, null);
    }

    @Override
    public void close() {
        pins.forEach(Pin::close);
    }

    private static final class Found {
        final Pin pin;
        final Entry entry;

        Found(Pin pin, Entry entry) {
            this.pin = pin;
            this.entry = entry;
        }
    }
}
