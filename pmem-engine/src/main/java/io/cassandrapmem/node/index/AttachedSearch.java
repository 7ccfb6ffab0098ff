package io.cassandrapmem.node.index;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.primitives.Bytes;
import com.google.common.primitives.Longs;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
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
 * Lets SAI search one generation, in place of the index that SAI would keep on the Java heap for a memtable. This class
 * only searches: entries are written with their rows, and a spill builds its SSTable's index from the rows, as a
 * compaction does.
 *
 * <p>SAI needs matches in primary key order. The entries of a single term are stored in that order. For a range of
 * terms, the matching entries are collected and sorted if there are few. If there are many, the generation's rows are
 * scanned instead, which then finds each next match quickly and needs no memory.
 *
 * <p>Immutable, so queries on any thread may share it.
 */
public final class AttachedSearch extends MemoryIndex {
    /** Appended to a key prefix, gives a bound above the keys of all entries that have the prefix. */
    private static final byte[] AFTER_PREFIX = {(byte) 0xFF};
    /** This constant and the next bound the number of matches above which a range query scans the rows. */
    private static final int MIN_COLLECT_LIMIT = 1000;

    private static final int MAX_COLLECT_LIMIT = 100_000;
    private static final int MAX_COLLECTED_BYTES = 16 << 20;
    /**
     * The assumed number of rows that a query wants. With m matches among n entries, collecting costs m, and scanning
     * costs about {@code ROWS_IN_A_PAGE * n / m}. The costs are equal at {@code m = sqrt(ROWS_IN_A_PAGE * n)}.
     */
    private static final int ROWS_IN_A_PAGE = 100;

    /** The space that a small row takes in a wide partition. */
    private static final int SMALL_ROW_BYTES = 64;

    private final AttachedIndex heapIndex;
    private final Generation generation;

    public AttachedSearch(StorageAttachedIndex index, Generation generation) {
        super(index);
        this.heapIndex = new AttachedIndex(index);
        this.generation = generation;
    }

    @Override
    public KeyRangeIterator search(
            QueryContext context, Expression expression, AbstractBounds<PartitionPosition> keys) {
        MatchingKeys.Source source = expression.getIndexOperator().isEquality()
                ? termMatches(term(expression.lower()), keys)
                : rangeMatches(context, expression, keys);
        PrimaryKey.Factory factory = index.keyFactory();
        return MatchingKeys.of(
                source,
                factory.create(keys.left.getToken()),
                factory.create(index.baseCfs().getPartitioner().getMaximumToken()));
    }

    private MatchingKeys.Source termMatches(byte[] term, AbstractBounds<PartitionPosition> keys) {
        byte[] high =
                Bytes.concat(term, keys.right.isMinimum() ? new byte[0] : Keys.partition(keys.right), AFTER_PREFIX);
        return from -> CloseableIterator.wrap(within(
                keys, generation.indexes().scan(heapIndex.definition, heapIndex.seekKey(term, from), high, true)));
    }

    private MatchingKeys.Source rangeMatches(
            QueryContext context, Expression expression, AbstractBounds<PartitionPosition> keys) {
        Expression.Bound lower = expression.lower();
        Expression.Bound upper = expression.upper();
        byte[] low =
                lower == null ? new byte[0] : lower.inclusive ? term(lower) : Bytes.concat(term(lower), AFTER_PREFIX);
        byte[] high = upper == null ? null : upper.inclusive ? Bytes.concat(term(upper), AFTER_PREFIX) : term(upper);
        long rows = searchedRows(keys);
        if (rows > MIN_COLLECT_LIMIT || !isOnePartition(keys)) {
            long breakEvenMatches = (long) Math.sqrt((double) ROWS_IN_A_PAGE * rows);
            int maxEntries = (int) Longs.constrainToRange(breakEvenMatches, MIN_COLLECT_LIMIT, MAX_COLLECT_LIMIT);
            Optional<List<Entry>> inRange =
                    generation.indexes().collect(heapIndex.definition, low, high, maxEntries, MAX_COLLECTED_BYTES);
            if (inRange.isPresent()) {
                List<PrimaryKey> collected =
                        Lists.newArrayList(within(keys, inRange.get().iterator()));
                collected.sort(Comparator.naturalOrder());
                return from -> CloseableIterator.wrap(collected.listIterator(firstAtOrAfter(collected, from)));
            }
        }
        // A term is a proper prefix of its entries' keys, so the term lies between low and high exactly if those keys
        // do.
        Predicate<byte[]> matches = term ->
                Arrays.compareUnsigned(term, low) >= 0 && (high == null || Arrays.compareUnsigned(term, high) < 0);
        return from -> new MatchingRows(heapIndex, generation, keys, from, matches, context);
    }

    private static boolean isOnePartition(AbstractBounds<PartitionPosition> keys) {
        return keys.left instanceof DecoratedKey && keys.left.equals(keys.right);
    }

    /** Estimates the number of rows that a scan of the keys would read. */
    private long searchedRows(AbstractBounds<PartitionPosition> keys) {
        if (!isOnePartition(keys)) {
            return generation.indexes().count(heapIndex.definition);
        }
        Iterator<StoredPartition> found = generation.scanKeys(KeyRange.of(keys));
        return found.hasNext() ? found.next().rawBytes() / SMALL_ROW_BYTES : 0;
    }

    /**
     * Returns the position of the first key that is not below the target. The comparator never reports equality, so the
     * search always yields an insertion point.
     */
    private static int firstAtOrAfter(List<PrimaryKey> sorted, PrimaryKey target) {
        return ~Collections.binarySearch(sorted, target, (key, sought) -> key.compareTo(sought, false) < 0 ? -1 : 1);
    }

    private Iterator<PrimaryKey> within(AbstractBounds<PartitionPosition> keys, Iterator<Entry> found) {
        return Iterators.filter(
                Iterators.transform(found, heapIndex::primaryKey), key -> keys.contains(key.partitionKey()));
    }

    private byte[] term(Expression.Bound bound) {
        return heapIndex.term(bound.value.encoded);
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
