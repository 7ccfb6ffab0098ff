package io.cassandrapmem.node.index;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.collect.PeekingIterator;
import java.util.List;
import org.apache.cassandra.index.sai.iterators.KeyRangeIterator;
import org.apache.cassandra.index.sai.utils.PrimaryKey;
import org.apache.cassandra.utils.CloseableIterator;

/**
 * The primary keys that match one expression in one generation, in order. After the first few, they are found lazily as
 * SAI asks for them. Not thread-safe: it belongs to one query.
 */
final class MatchingKeys extends KeyRangeIterator {
    /**
     * How many matches are read ahead to estimate their number. SAI uses the estimate to choose the two most selective
     * expressions to intersect. An expression with this many matches or more is reported as not selective at all.
     */
    private static final int MAX_COUNTED_MATCHES = 64;
    /**
     * How many keys a skip steps over before it seeks. A seek descends the tree of every shard, so stepping to a nearby
     * target is cheaper.
     */
    private static final int STEPS_BEFORE_SEEKING = 32;

    /** Finds matches in primary key order. */
    interface Source {
        /**
         * Returns the matches at or after the target. The iterator may also begin with some matches before the target.
         */
        CloseableIterator<PrimaryKey> from(PrimaryKey target);
    }

    private final Source source;
    private CloseableIterator<PrimaryKey> sourceIterator;
    /** The remaining matches: any that were read ahead, and then those of {@link #sourceIterator}. */
    private PeekingIterator<PrimaryKey> keys;

    private MatchingKeys(
            Source source,
            CloseableIterator<PrimaryKey> sourceIterator,
            List<PrimaryKey> firstMatches,
            PrimaryKey highest) {
        super(
                firstMatches.get(0),
                highest,
                firstMatches.size() < MAX_COUNTED_MATCHES ? firstMatches.size() : Integer.MAX_VALUE);
        this.source = source;
        this.sourceIterator = sourceIterator;
        this.keys = Iterators.peekingIterator(Iterators.concat(firstMatches.iterator(), sourceIterator));
    }

    static KeyRangeIterator of(Source source, PrimaryKey lowest, PrimaryKey highest) {
        CloseableIterator<PrimaryKey> sourceIterator = source.from(lowest);
        List<PrimaryKey> firstMatches = Lists.newArrayList(Iterators.limit(sourceIterator, MAX_COUNTED_MATCHES));
        if (firstMatches.isEmpty()) {
            sourceIterator.close();
            return KeyRangeIterator.empty();
        }
        return new MatchingKeys(source, sourceIterator, firstMatches, highest);
    }

    @Override
    protected PrimaryKey computeNext() {
        return keys.hasNext() ? keys.next() : endOfData();
    }

    @Override
    protected void performSkipTo(PrimaryKey target) {
        for (int steps = 0; keys.hasNext() && keys.peek().compareTo(target, false) < 0; steps++) {
            if (steps == STEPS_BEFORE_SEEKING) {
                sourceIterator.close();
                sourceIterator = source.from(target);
                keys = Iterators.peekingIterator(sourceIterator);
            } else {
                keys.next();
            }
        }
    }

    @Override
    public void close() {
        super.close();
        sourceIterator.close();
    }
}
