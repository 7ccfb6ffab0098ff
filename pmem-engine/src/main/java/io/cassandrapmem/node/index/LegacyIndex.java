package io.cassandrapmem.node.index;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import com.google.common.collect.AbstractIterator;
import com.google.common.collect.FluentIterable;
import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.collect.PeekingIterator;
import com.google.common.primitives.Bytes;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.store.Generation;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.filter.ClusteringIndexFilter;
import org.apache.cassandra.db.rows.AbstractUnfilteredRowIterator;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.EncodingStats;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.index.internal.CassandraIndex;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.FBUtilities;
import org.jspecify.annotations.Nullable;

/**
 * A legacy secondary index, as a heap stores it. Each entry stands for a row of the index's hidden table. The hidden
 * table itself holds only the entries of base rows that are in SSTables. An entry has this layout:
 *
 * <pre>
 * key    the hidden row's partition key (the indexed value) and clustering key
 * value  the length of that partition key; the encoded hidden row
 * </pre>
 *
 * <p>Thread-safe: the only mutable state is a concurrent cache. Each returned iterator is for one thread.
 */
public final class LegacyIndex extends HeapIndex {
    private final CassandraIndex index;
    private final RowFormat rows;
    /**
     * The hidden table's schema, derived from each version of the base table's schema. The hidden table's own metadata
     * cannot be used for keys: it keeps the types that it was opened with, although ALTER TYPE may since have added a
     * field.
     */
    private final LoadingCache<TableMetadata, TableMetadata> hiddenSchemas;

    LegacyIndex(CassandraIndex index) {
        super(index.getIndexMetadata());
        this.index = index;
        this.rows = new RowFormat(index.getIndexCfs().metadata(), ColumnDictionary.EMPTY);
        this.hiddenSchemas = CacheBuilder.newBuilder()
                .weakKeys()
                .build(CacheLoader.from(base -> CassandraIndex.indexCfsMetadata(base, index.getIndexMetadata())));
    }

    /** Returns the table's legacy indexes for which the generation has all the entries. */
    public static List<LegacyIndex> completeIn(ColumnFamilyStore table, Generation generation) {
        return FluentIterable.from(table.indexManager.listIndexes())
                .filter(CassandraIndex.class)
                .transform(LegacyIndex::new)
                .filter(index -> generation.indexes().isComplete(index.definition))
                .toList();
    }

    public String name() {
        return index.getIndexMetadata().name;
    }

    public ColumnFamilyStore hiddenTable() {
        return index.getIndexCfs();
    }

    @Override
    public void entries(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries) {
        ColumnMetadata column = index.getIndexedColumn();
        if (column.isPrimaryKeyColumn()) {
            if (row.hasLiveData(BEFORE_ANY_EXPIRY, false) && (column.isPartitionKey() || !row.isStatic())) {
                entry(partition, row, null, LivenessInfo.create(newestLiveTimestamp(row), BEFORE_ANY_EXPIRY), entries);
            }
            return;
        }
        ColumnData data = row.getColumnData(column);
        Iterable<Cell<?>> cells =
                data == null ? List.of() : column.isComplex() ? (ComplexColumnData) data : List.of((Cell<?>) data);
        for (Cell<?> cell : cells) {
            if (cell.isLive(BEFORE_ANY_EXPIRY)) {
                entry(
                        partition,
                        row,
                        cell,
                        LivenessInfo.withExpirationTime(cell.timestamp(), cell.ttl(), cell.localDeletionTime()),
                        entries);
            }
        }
    }

    private static long newestLiveTimestamp(Row row) {
        long timestamp = row.primaryKeyLivenessInfo().timestamp();
        for (Cell<?> cell : row.cells()) {
            timestamp = cell.isLive(BEFORE_ANY_EXPIRY) ? Math.max(timestamp, cell.timestamp()) : timestamp;
        }
        return timestamp;
    }

    private void entry(
            DecoratedKey partition,
            Row row,
            @Nullable Cell<?> cell,
            LivenessInfo liveness,
            BiConsumer<byte[], byte[]> entries) {
        DecoratedKey value = index.indexKeyOf(partition, row.clustering(), cell);
        // Skip a value that is too long for a partition key. Cassandra refuses to write such a value to an indexed
        // column, and if the value is older than the index, no query can ask for it.
        if (value.getKeyLength() > FBUtilities.MAX_UNSIGNED_SHORT) {
            return;
        }
        Clustering<?> clustering = index.indexClusteringOf(partition, row.clustering(), cell);
        byte[] prefix = prefixOf(value);
        byte[] encoded = rows.encodeRow(BTreeRow.noCellLiveRow(clustering, liveness));
        Output out = new Output();
        out.writeUnsignedVInt(prefix.length);
        out.writeBytes(encoded, 0, encoded.length);
        entries.accept(key(prefix, clustering), out.toByteArray());
    }

    /** Returns the generation's entries for one indexed value, as a partition of the hidden table. */
    public UnfilteredRowIterator read(Generation generation, DecoratedKey value, ClusteringIndexFilter filter) {
        byte[] prefix = prefixOf(value);
        List<Slice> slices = Lists.newArrayList(filter.getSlices(rows.metadata()));
        Iterator<Iterator<Entry>> scans = Iterators.transform(
                (filter.isReversed() ? Lists.reverse(slices) : slices).iterator(),
                slice -> generation
                        .indexes()
                        .scan(definition, key(prefix, slice.start()), key(prefix, slice.end()), !filter.isReversed()));
        return partition(value, filter.isReversed(), Iterators.concat(scans));
    }

    /**
     * Returns all the generation's entries, as partitions of the hidden table. The caller must read each partition to
     * its end before asking for the next.
     */
    public Iterator<UnfilteredRowIterator> partitions(Generation generation) {
        PeekingIterator<Entry> entries =
                Iterators.peekingIterator(generation.indexes().scan(definition, new byte[0], null, true));
        return new AbstractIterator<>() {
            @Override
            protected @Nullable UnfilteredRowIterator computeNext() {
                if (!entries.hasNext()) {
                    return endOfData();
                }
                byte[] prefix = prefixOf(entries.peek());
                return partition(
                        hiddenTable()
                                .decorateKey(Keys.decodePartition(prefix, hiddenSchema().partitioner)
                                        .getKey()),
                        false,
                        new AbstractIterator<>() {
                            @Override
                            protected @Nullable Entry computeNext() {
                                return entries.hasNext() && Arrays.equals(prefixOf(entries.peek()), prefix)
                                        ? entries.next()
                                        : endOfData();
                            }
                        });
            }
        };
    }

    private UnfilteredRowIterator partition(DecoratedKey value, boolean reversed, Iterator<Entry> entries) {
        return new AbstractUnfilteredRowIterator(
                rows.metadata(),
                value,
                DeletionTime.LIVE,
                rows.metadata().regularAndStaticColumns(),
                Rows.EMPTY_STATIC_ROW,
                reversed,
                EncodingStats.NO_STATS) {
            @Override
            protected Unfiltered computeNext() {
                return entries.hasNext() ? rowOf(entries.next()) : endOfData();
            }
        };
    }

    private byte[] key(byte[] prefix, ClusteringPrefix<?> clustering) {
        return Bytes.concat(prefix, Keys.clustering(hiddenSchema().comparator, clustering));
    }

    private byte[] prefixOf(DecoratedKey value) {
        return Keys.partition(hiddenSchema().partitioner.decorateKey(value.getKey()));
    }

    private TableMetadata hiddenSchema() {
        return hiddenSchemas.getUnchecked(index.baseCfs.metadata());
    }

    private static byte[] prefixOf(Entry entry) {
        return Arrays.copyOf(entry.key(), (int)
                new Input(entry.array(), entry.valueOffset(), entry.valueLength()).readUnsignedVInt());
    }

    private Row rowOf(Entry entry) {
        Input in = new Input(entry.array(), entry.valueOffset(), entry.valueLength());
        in.readUnsignedVInt();
        return rows.decodeRow(entry.array(), in.position(), in.remaining());
    }
}
