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
import io.cassandrapmem.storage.format.Compressor;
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
 * Reads, in token order, all of a table's partitions that are still readable in a damaged heap. It never returns a row
 * that fails its checks, or a row that an unreadable range tombstone may have deleted.
 *
 * <p>No write, purge or defragmentation may change the trees while the salvager is open. It pins their shards until it
 * is closed. Not thread-safe.
 */
public final class Salvager extends AbstractIterator<UnfilteredRowIterator> {
    private final TableContext table;
    private final Compressor compressor;
    private final Losses losses;
    private final List<Pin> pins = new ArrayList<>();
    private final Iterator<PinnedEntry> found;
    private @Nullable Entry previous;

    /** Receives a report of each piece of data that the salvager leaves out. */
    public interface Losses {
        /**
         * Reports one loss.
         *
         * @param partition the affected partition, or null if whole partitions with unknown keys are lost
         */
        void accept(@Nullable DecoratedKey partition, RuntimeException cause);
    }

    /** Salvages from the table's partition trees, of which each shard has at most one. */
    public Salvager(TableContext table, List<Tree> trees, Losses losses) {
        this.table = table;
        this.compressor = table.compressor();
        this.losses = losses;
        List<Iterator<PinnedEntry>> shards = new ArrayList<>();
        for (Tree tree : trees) {
            Pin pin = tree.shard().pin();
            pins.add(pin);
            shards.add(Iterators.transform(
                    Salvage.entries(pin, tree, damage -> losses.accept(null, damage)),
                    entry -> new PinnedEntry(pin, entry)));
        }
        this.found = Iterators.mergeSorted(shards, (one, other) -> one.entry.compareKeyTo(other.entry));
    }

    /**
     * Salvages partitions that a {@link Sweep} has found. {@code strays} must be in key order, without duplicate keys.
     */
    public Salvager(TableContext table, Collection<Sweep.Stray> strays, Losses losses) {
        this.table = table;
        this.compressor = table.compressor();
        this.losses = losses;
        Map<Shard, Pin> byShard = new HashMap<>();
        strays.forEach(stray -> byShard.computeIfAbsent(stray.shard, Shard::pin));
        pins.addAll(byShard.values());
        this.found = strays.stream()
                .flatMap(stray -> read(stray, requireNonNull(byShard.get(stray.shard)), losses).stream())
                .iterator();
    }

    private static Optional<PinnedEntry> read(Sweep.Stray stray, Pin pin, Losses losses) {
        try {
            return Optional.of(new PinnedEntry(pin, stray.read(pin)));
        } catch (HeapDamagedException e) {
            losses.accept(null, e);
            return Optional.empty();
        }
    }

    @Override
    protected UnfilteredRowIterator computeNext() {
        while (found.hasNext()) {
            PinnedEntry next = found.next();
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

    /**
     * Throws unless the keys ascend. If commits were lost, a reference can lead to a block that has a valid checksum
     * but belongs elsewhere.
     */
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
        PartitionContent content = header.content(entry, in, table.format(), compressor, pin);
        if (header.wide) {
            return new WideRemains(table, compressor, key, pin, entry, all.columns, losses).rows(header.deletion);
        }
        // Decode the whole partition once before returning it, because the caller cannot undo a partition that it has
        // partly written out.
        PartitionRows.of(table, key, header.deletion, content, all, null).forEachRemaining(decoded -> {});
        return PartitionRows.of(table, key, header.deletion, content, all, null);
    }

    @Override
    public void close() {
        pins.forEach(Pin::close);
    }

    private static final class PinnedEntry {
        final Pin pin;
        final Entry entry;

        PinnedEntry(Pin pin, Entry entry) {
            this.pin = pin;
            this.entry = entry;
        }
    }
}
