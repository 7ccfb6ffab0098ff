package io.cassandrapmem.node.index;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import com.google.common.collect.PeekingIterator;
import java.util.List;
import org.apache.cassandra.index.sai.iterators.KeyRangeIterator;
import org.apache.cassandra.index.sai.utils.PrimaryKey;
import org.apache.cassandra.utils.CloseableIterator;

/** The primary keys that match one expression in one generation, found as SAI asks for them. */
final class MatchingKeys extends KeyRangeIterator {
    /** SAI intersects the two most selective expressions. Beyond this many matches, one is just not selective. */
    private static final int COUNTED = 64;
    /** A seek descends in every shard, so a near target is better walked to. */
    private static final int STEPS_BEFORE_SEEKING = 32;

    /** Finds matches in order. */
    interface Source {
        /** It may begin earlier than asked. */
        CloseableIterator<PrimaryKey> from(PrimaryKey target);
    }

    private final Source source;
    private CloseableIterator<PrimaryKey> open;
    private PeekingIterator<PrimaryKey> keys;

    private MatchingKeys(
            Source source, CloseableIterator<PrimaryKey> open, List<PrimaryKey> first, PrimaryKey highest) {
        super(first.get(0), highest, first.size() < COUNTED ? first.size() : Integer.MAX_VALUE);
        this.source = source;
        this.open = open;
        this.keys = Iterators.peekingIterator(Iterators.concat(first.iterator(), open));
    }

    static KeyRangeIterator of(Source source, PrimaryKey lowest, PrimaryKey highest) {
        CloseableIterator<PrimaryKey> open = source.from(lowest);
        List<PrimaryKey> first = Lists.newArrayList(Iterators.limit(open, COUNTED));
        if (first.isEmpty()) {
            open.close();

            return KeyRangeIterator.empty();
        }
        return new MatchingKeys(source, open, first, highest);
    }

    @Override
    protected PrimaryKey computeNext() {
        return keys.hasNext() ? keys.next() : endOfData();
    }

    @Override
    protected void performSkipTo(PrimaryKey target) {
        for (int steps = 0; keys.hasNext() && keys.peek().compareTo(target, false) < 0; steps++) {
            if (steps == STEPS_BEFORE_SEEKING) {
                open.close();
                open = source.from(target);
                keys = Iterators.peekingIterator(open);
            } else {
                keys.next();
            }
        }
    }

    @Override
    public void close() {
        super.close();
        open.close();
    }
}
