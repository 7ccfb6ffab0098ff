package io.cassandrapmem.overlay;

import static org.assertj.core.api.Assertions.assertThat;

import com.codahale.metrics.Clock;
import com.codahale.metrics.Meter;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SingleCounterMeterTest {
    private long nowNanos = 1;
    private final Clock clock = new Clock() {
        @Override
        public long getTick() {
            return nowNanos;
        }
    };

    @Test
    void theCountAndTheRatesAreThoseOfAnOrdinaryMeter() {
        Meter ordinary = new Meter(clock);
        Meter single = new SingleCounterMeter(clock);
        Random random = new Random(1);
        int[] pausesMillis = {0, 0, 0, 2, 2, 700, 5000, 90_000};

        for (int step = 0; step < 5000; step++) {
            nowNanos += TimeUnit.MILLISECONDS.toNanos(pausesMillis[random.nextInt(pausesMillis.length)]);
            if (random.nextInt(10) == 0) {
                assertThat(figuresOf(single)).isEqualTo(figuresOf(ordinary));
            } else {
                int events = 1 + random.nextInt(3);
                ordinary.mark(events);
                single.mark(events);
            }
        }
    }

    @Test
    void noMarkOfConcurrentThreadsIsLost() {
        Meter meter = new SingleCounterMeter();

        IntStream.range(0, 1_000_000).parallel().forEach(i -> meter.mark());

        assertThat(meter.getCount()).isEqualTo(1_000_000);
    }

    private static List<Number> figuresOf(Meter meter) {
        return List.of(
                meter.getCount(),
                meter.getMeanRate(),
                meter.getOneMinuteRate(),
                meter.getFiveMinuteRate(),
                meter.getFifteenMinuteRate());
    }
}
