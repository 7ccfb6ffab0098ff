package io.cassandrapmem.node.index;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.primitives.Bytes;
import com.google.common.primitives.Longs;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.store.Generation;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.index.sai.QueryContext;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.disk.format.IndexDescriptor;
import org.apache.cassandra.index.sai.disk.v1.segment.SegmentMetadata;
import org.apache.cassandra.index.sai.disk.v1.vector.PrimaryKeyWithScore;
import org.apache.cassandra.index.sai.iterators.KeyRangeIterator;
import org.apache.cassandra.index.sai.memory.MemoryIndex;
import org.apache.cassandra.index.sai.plan.Expression;
import org.apache.cassandra.index.sai.utils.IndexIdentifier;
import org.apache.cassandra.index.sai.utils.PrimaryKey;
import org.apache.cassandra.index.sai.utils.PrimaryKeys;
import org.apache.cassandra.utils.CloseableIterator;
import org.apache.cassandra.utils.Pair;
import org.apache.cassandra.utils.bytecomparable.ByteComparable;

/**
 * What SAI takes for a memtable's index. It only searches: entries are written with their rows, and a spill indexes its SSTable
 * from the rows, as a compaction does.
 *
 * <p>SAI wants matches in the order of their primary keys. Those of one term are stored so. Those of a range of terms are
 * collected and sorted if they are few; if they are many, reading the table itself soon finds the next, and needs no memory.
 */
public final class AttachedSearch extends MemoryIndex {
    private static final byte[] BEYOND = {(byte) 0xFF};
    private static final int LEAST_COLLECTED = 1000;
    private static final int MOST_COLLECTED = 100_000;
    private static final int MOST_COLLECTED_BYTES = 16 << 20;
    /** Collecting costs the number of matches, reading the table about this many rows divided by their share. */
    private static final int ROWS_IN_A_PAGE = 100;

    private final AttachedIndex entries;
    private final Generation generation;

    public AttachedSearch(StorageAttachedIndex index, Generation generation) {
        super(index);
        this.entries = new AttachedIndex(index);
        this.generation = generation;
    }

    @Override
    public KeyRangeIterator search(
            QueryContext context, Expression expression, AbstractBounds<PartitionPosition> keys) {
        MatchingKeys.Source source = expression.getIndexOperator().isEquality()
                ? ofTerm(term(expression.lower()), keys)
                : ofRange(context, expression, keys);
        PrimaryKey.Factory factory = index.keyFactory();
        return MatchingKeys.of(
                source,
                factory.create(keys.left.getToken()),
                factory.create(index.baseCfs().getPartitioner().getMaximumToken()));
    }

    private MatchingKeys.Source ofTerm(byte[] term, AbstractBounds<PartitionPosition> keys) {
        byte[] high = Bytes.concat(term, keys.right.isMinimum() ? new byte[0] : Keys.partition(keys.right), BEYOND);
        return from -> CloseableIterator.wrap(
                within(keys, generation.indexes().scan(entries.definition, entries.floor(term, from), high, true)));
    }

    private MatchingKeys.Source ofRange(
            QueryContext context, Expression expression, AbstractBounds<PartitionPosition> keys) {
        Expression.Bound lower = expression.lower();
        Expression.Bound upper = expression.upper();
        byte[] low = lower == null ? new byte[0] : lower.inclusive ? term(lower) : Bytes.concat(term(lower), BEYOND);
        byte[] high = upper == null ? null : upper.inclusive ? Bytes.concat(term(upper), BEYOND) : term(upper);
        if (!(keys.left instanceof DecoratedKey && keys.left.equals(keys.right))) {
            long worthCollecting = (long)
                    Math.sqrt((double) ROWS_IN_A_PAGE * generation.indexes().count(entries.definition));
            int maxEntries = (int) Longs.constrainToRange(worthCollecting, LEAST_COLLECTED, MOST_COLLECTED);
            Optional<List<Entry>> inRange =
                    generation.indexes().collect(entries.definition, low, high, maxEntries, MOST_COLLECTED_BYTES);
            if (inRange.isPresent()) {
                List<PrimaryKey> collected =
                        Lists.newArrayList(within(keys, inRange.get().iterator()));
                collected.sort(Comparator.naturalOrder());
                return from -> CloseableIterator.wrap(collected.listIterator(firstAtOrAfter(collected, from)));
            }
        }
        // A term is a proper prefix of its entries' keys, and so compares with these bounds as they do.
        Predicate<byte[]> matches = term ->
                Arrays.compareUnsigned(term, low) >= 0 && (high == null || Arrays.compareUnsigned(term, high) < 0);
        return from -> new MatchingRows(entries, generation, keys, from, matches, context);
    }

    private static int firstAtOrAfter(List<PrimaryKey> sorted, PrimaryKey target) {
        return ~Collections.binarySearch(sorted, target, (key, sought) -> key.compareTo(sought, false) < 0 ? -1 : 1);
    }

    private Iterator<PrimaryKey> within(AbstractBounds<PartitionPosition> keys, Iterator<Entry> found) {
        return Iterators.filter(
                Iterators.transform(found, entries::primaryKey), key -> keys.contains(key.partitionKey()));
    }

    private byte[] term(Expression.Bound bound) {
        return entries.term(bound.value.encoded);
    }

    @Override
    public boolean isEmpty() {
        return generation.partitionCount() == 0;
    }

    @Override
    public long add(DecoratedKey key, Clustering<?> clustering, ByteBuffer value) {
        throw onlySearches();
    }

    @Override
    public long update(DecoratedKey key, Clustering<?> clustering, ByteBuffer oldValue, ByteBuffer newValue) {
        throw onlySearches();
    }

    @Override
    public ByteBuffer getMinTerm() {
        throw onlySearches();
    }

    @Override
    public ByteBuffer getMaxTerm() {
        throw onlySearches();
    }

    @Override
    public Iterator<Pair<ByteComparable, PrimaryKeys>> iterator() {
        throw onlySearches();
    }

    @Override
    public SegmentMetadata.ComponentMetadataMap writeDirect(
            IndexDescriptor descriptor, IndexIdentifier identifier, Function<PrimaryKey, Integer> postings) {
        throw onlySearches();
    }

    @Override
    public CloseableIterator<PrimaryKeyWithScore> orderBy(
            QueryContext context, Expression orderer, AbstractBounds<PartitionPosition> keys) {
        throw onlySearches();
    }

    @Override
    public CloseableIterator<PrimaryKeyWithScore> orderResultsBy(
            QueryContext context, List<PrimaryKey> results, Expression orderer) {
        throw onlySearches();
    }

    private static UnsupportedOperationException onlySearches() {
        return new UnsupportedOperationException(
                "An index in a heap is neither written through SAI, nor flushed, nor a vector index");
    }
}
