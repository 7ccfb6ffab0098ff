package io.cassandrapmem.node.shortpath.replica;

import com.codahale.metrics.Histogram;
import io.netty.util.concurrent.FastThreadLocal;
import org.apache.cassandra.metrics.ClearableHistogram;
import org.apache.cassandra.metrics.TableMetrics;
import org.jspecify.annotations.Nullable;

/**
 * Counts how often each value is due in one of a table's histograms during a {@link Turn}, and updates the histogram
 * once for each value. An update goes to the table, its keyspace and the node, and most reads have the same few values.
 *
 * <p>Each thread has its own instances.
 */
final class ScanTally {
    static final OfThread LIVE_ROWS = new OfThread();
    static final OfThread TOMBSTONES = new OfThread();
    static final OfThread SSTABLES = new OfThread();

    private final int[] timesByValue = new int[Long.SIZE];
    private final Runnable flush = this::flush;
    /** Has a bit for each value that has been counted. */
    private long values;

    /** The histogram that the counts belong to. If it is not null, a flush is due at the turn's next wake-up. */
    private TableMetrics.@Nullable TableHistogram counted;

    /** One kind of histogram, with a tally for each thread. */
    static final class OfThread extends FastThreadLocal<ScanTally> {
        @Override
        protected ScanTally initialValue() {
            return new ScanTally();
        }

        void update(TableMetrics.TableHistogram histogram, int value) {
            get().update(histogram, value);
        }
    }

    private void update(TableMetrics.TableHistogram histogram, int value) {
        boolean isFirst = counted == null;
        if (value >= timesByValue.length || !(isFirst || histogram.equals(counted))) {
            histogram.update(value);
            return;
        }
        timesByValue[value]++;
        values |= 1L << value;
        if (isFirst) {
            counted = histogram;
            Turn.wakeSoon(this, flush);
        }
    }

    private void flush() {
        for (; counted != null && values != 0; values &= values - 1) {
            int value = Long.numberOfTrailingZeros(values);
            for (Histogram level : counted.all) {
                ((ClearableHistogram) level).update(value, timesByValue[value]);
            }
            timesByValue[value] = 0;
        }
        counted = null;
    }
}
