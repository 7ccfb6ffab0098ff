package io.cassandrapmem.overlay;

import com.codahale.metrics.Clock;
import com.codahale.metrics.ExponentialMovingAverages;
import com.codahale.metrics.Meter;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import org.apache.cassandra.utils.MonotonicClock;

/**
 * A meter that gives the results of {@link Meter} for less work. A mark of that class reads the system's clock and adds
 * to four counters. A mark of this class reads Cassandra's approximate clock and adds to one counter. Thread-safe.
 */
public final class SingleCounterMeter extends Meter {
    private static final Clock APPROXIMATE_CLOCK = new Clock() {
        @Override
        public long getTick() {
            return MonotonicClock.Global.approxTime.now();
        }
    };

    private final Averages averages;

    public SingleCounterMeter() {
        this(APPROXIMATE_CLOCK);
    }

    /** @param clock should advance in steps, because a mark is cheap only if the time is that of the previous mark */
    SingleCounterMeter(Clock clock) {
        this(new Averages(clock), clock);
    }

    private SingleCounterMeter(Averages averages, Clock clock) {
        super(averages, clock);
        this.averages = averages;
    }

    @Override
    public void mark(long events) {
        averages.tickIfNecessary();
        averages.count.add(events);
    }

    @Override
    public long getCount() {
        return averages.count.sum();
    }

    /** Passes the events of one step of the clock to the moving averages together, before a later step is counted. */
    private static final class Averages extends ExponentialMovingAverages {
        final LongAdder count = new LongAdder();

        private final Clock clock;
        private final AtomicLong passedCount = new AtomicLong();
        private volatile long passedAtNanos;

        Averages(Clock clock) {
            super(clock);
            this.clock = clock;
        }

        @Override
        public void tickIfNecessary() {
            long nowNanos = clock.getTick();
            if (nowNanos != passedAtNanos) {
                passedAtNanos = nowNanos;
                long sum = count.sum();
                update(sum - passedCount.getAndSet(sum));
                super.tickIfNecessary();
            }
        }
    }
}
