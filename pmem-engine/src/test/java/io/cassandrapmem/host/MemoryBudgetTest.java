package io.cassandrapmem.host;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.HeapOptions;
import org.junit.jupiter.api.Test;

class MemoryBudgetTest {
    private static final long GIB = 1 << 30;

    @Test
    void heapsShareWhatTheJvmLeavesInProportionToTheirSizes() {
        MemoryBudget budget = new MemoryBudget(10 * GIB, 4 * GIB);

        assertThat(budget.grant(3 * GIB, 4 * GIB)).isEqualTo(3 * GIB);
        assertThat(budget.grant(64 * GIB, 64 * GIB)).isEqualTo(4 * GIB);
        assertThat(budget.grant(2 * GIB, 8 * GIB)).isEqualTo(GIB);
    }

    @Test
    void aHeapGetsItsLeastSizeEvenIfNothingIsLeft() {
        assertThat(new MemoryBudget(GIB, GIB).grant(GIB, GIB)).isEqualTo(HeapOptions.MIN_SIZE_BYTES);
    }
}
