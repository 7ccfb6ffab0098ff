package io.cassandrapmem.memtable;

import com.google.common.collect.AbstractIterator;
import io.cassandrapmem.store.Generation;
import java.util.Iterator;
import java.util.NavigableSet;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.CloseableIterator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What damage has left of a partition, for a flush. It can be read once, and only whole. */
final class Salvaged implements Partition {
    private static final Logger LOG = LoggerFactory.getLogger(Salvaged.class);

    private final UnfilteredRowIterator rows;

    private Salvaged(UnfilteredRowIterator rows) {
        this.rows = rows;
    }

    /** Logs what is lost. A bound that is null or the minimum is no bound. */
    static Iterator<Partition> of(
            Generation generation, @Nullable PartitionPosition from, @Nullable PartitionPosition to) {
        TableMetadata table = generation.format().metadata();
        CloseableIterator<UnfilteredRowIterator> all = generation.salvage((key, cause) -> LOG.warn(
                "Scrub drops {} of {}. {}",
                key == null ? "some partitions" : "part of partition " + table.partitionKeyType.getString(key.getKey()),
                table,
                cause.getMessage()));
        return new AbstractIterator<>() {
            @Override
            protected @Nullable Partition computeNext() {
                while (all.hasNext()) {
                    UnfilteredRowIterator next = all.next();
                    DecoratedKey key = next.partitionKey();
                    if ((from == null || key.compareTo(from) >= 0)
                            && (to == null || to.isMinimum() || key.compareTo(to) < 0)) {
                        return new Salvaged(next);
                    }
                }
                all.close();
                return endOfData();
            }
        };
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator() {
        return rows;
    }

    @Override
    public TableMetadata metadata() {
        return rows.metadata();
    }

    @Override
    public DecoratedKey partitionKey() {
        return rows.partitionKey();
    }

    @Override
    public DeletionTime partitionLevelDeletion() {
        return rows.partitionLevelDeletion();
    }

    @Override
    public RegularAndStaticColumns columns() {
        return rows.columns();
    }

    @Override
    public EncodingStats stats() {
        return rows.stats();
    }

    @Override
    public boolean isEmpty() {
        return rows.isEmpty();
    }

    @Override
    public boolean hasRows() {
        throw onlyWhole();
    }

    @Override
    public Row getRow(Clustering<?> clustering) {
        throw onlyWhole();
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator(ColumnFilter columns, Slices slices, boolean reversed) {
        throw onlyWhole();
    }

    @Override
    public UnfilteredRowIterator unfilteredIterator(
            ColumnFilter columns, NavigableSet<Clustering<?>> clusterings, boolean reversed) {
        throw onlyWhole();
    }

    private static UnsupportedOperationException onlyWhole() {
        return new UnsupportedOperationException("A salvaged partition can only be written out");
    }
}
