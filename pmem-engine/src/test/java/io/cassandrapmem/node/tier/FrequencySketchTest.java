package io.cassandrapmem.node.tier;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class FrequencySketchTest {
    private final FrequencySketch sketch = new FrequencySketch(64 << 10);

    @Test
    void aKeyIsCountedUpToFifteenAndAgingHalvesTheCount() {
        assertThat(IntStream.range(0, 20).map(read -> sketch.increment(7)))
                .startsWith(1, 2, 3)
                .endsWith(15, 15);

        sketch.age();

        assertThat(sketch.frequency(7)).isEqualTo(7);
        assertThat(sketch.frequency(8)).isZero();
    }

    @Test
    void frequentKeysStandOutFromManyKeysThatAreReadOnce() {
        Random random = new Random(1);
        long[] frequent = random.longs(1000).toArray();
        long[] rare = random.longs(sketch.counters() / 4).toArray();
        for (int round = 0; round < 8; round++) {
            LongStream.of(frequent).forEach(sketch::increment);
        }
        LongStream.of(rare).forEach(sketch::increment);

        assertThat(LongStream.of(frequent).mapToInt(sketch::frequency).min().orElseThrow())
                .isGreaterThanOrEqualTo(8);
        assertThat(LongStream.of(rare).filter(key -> sketch.frequency(key) > 3).count())
                .isLessThan(rare.length / 100);
    }
}
