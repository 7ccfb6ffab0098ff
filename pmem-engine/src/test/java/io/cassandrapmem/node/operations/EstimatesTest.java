package io.cassandrapmem.node.operations;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.LoadedBytes;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.utils.EstimatedHistogram;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class EstimatesTest {
    private static final int VALUE_BYTES = 1 << 20;

    @AutoClose
    private final SimulatedStore machine = new SimulatedStore(MediumKind.DAX);

    private final PlainTable table = new PlainTable(machine.store(), new FakeClock());
    private final Token lowest = PlainTable.METADATA.partitioner.getMinimumToken();
    private final Range<Token> ring = new Range<>(lowest, lowest);

    @Test
    void noEstimateReadsALargeValue() {
        IntStream.range(0, 6)
                .forEach(partition -> table.insert(
                        partition,
                        IntStream.rangeClosed(0, partition % 2),
                        ByteBuffer.allocate(VALUE_BYTES),
                        Cell.NO_TTL));

        long loaded = LoadedBytes.by(machine, () -> {
            assertThat(estimates().of(List.of(ring)).partitions).isEqualTo(6);
            assertThat(estimates().of(List.of(ring)).bytes).isBetween(9L * VALUE_BYTES, 10L * VALUE_BYTES);
            assertThat(estimates().keySamples(ring, 4)).hasSize(2);
            assertThat(sizes().max()).isBetween(2L * VALUE_BYTES, 3L * VALUE_BYTES);
            assertThat(cells().count()).isEqualTo(6);
            assertThat(cells().max()).isEqualTo(2);
        });

        assertThat(loaded).isLessThan(VALUE_BYTES / 2);
    }

    @Test
    void theCellsOfAWidePartitionAreEstimatedFromAFewOfItsRows() {
        table.insert(0, IntStream.range(0, 5000));

        assertThat(cells().max()).isBetween(4000L, 7000L);
    }

    @Test
    void theGaugesShareOneSampleUntilTheTableHasChangedMuch() {
        IntStream.range(0, 500).forEach(partition -> table.insert(partition, IntStream.range(0, 3)));
        long first = LoadedBytes.by(machine, this::sizes);

        table.insert(500, IntStream.range(0, 3));
        long others = LoadedBytes.by(machine, () -> {
            assertThat(sizes().count()).isEqualTo(501);
            assertThat(cells().max()).isEqualTo(3);
        });
        assertThat(others).isLessThan(first / 10);

        IntStream.range(500, 1000).forEach(partition -> table.insert(partition, IntStream.range(0, 10)));
        assertThat(cells().max()).isEqualTo(10);
    }

    @Test
    void damageCostsOnlyThePartOfAnEstimateThatItHides() {
        IntStream.range(0, 100).forEach(partition -> table.insert(partition, IntStream.of(0)));
        List<Long> leaves = new ArrayList<>();
        machine.medium().observe(new SimulatedMedium.Observer() {
            @Override
            public void loaded(long address, int length) {
                if (length > 2 * Long.BYTES) {
                    leaves.add(address);
                }
            }
        });
        table.generation().scan(KeyRange.ALL).forEachRemaining(StoredPartition::partitionKey);
        machine.medium().observe(new SimulatedMedium.Observer() {});
        machine.medium().flipBit(leaves.get(leaves.size() - 1) + 2 * Long.BYTES, 0);

        assertThat(estimates().of(List.of(ring)).partitions).isBetween(1L, 100L);
        assertThat(estimates().keySamples(ring, 10)).isNotEmpty();
        assertThat(sizes().count()).isEqualTo(100);
        assertThat(cells().max()).isOne();
    }

    private EstimatedHistogram sizes() {
        return estimates().histogram(StoredPartition::sizeBytes);
    }

    private EstimatedHistogram cells() {
        return estimates().histogram(Estimates::cellsOf);
    }

    private Estimates estimates() {
        return new Estimates(List.of(table.generation()));
    }
}
