package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.partition.ReadSelection;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.schema.TableMetadata;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Every update that Cassandra accepts by default can be stored, even in a heap with the smallest log. */
class LargestUpdateTest {
    private static final int MAX_MUTATION_BYTES = 16 << 20;
    private static final int MAX_KEY_BYTES = 65_535;
    private static final int SMALLEST_LOG_BYTES = 2 << 20;

    private final FakeClock clock = new FakeClock();
    private SimulatedMedium medium;
    private Store store;

    @ParameterizedTest
    @EnumSource(names = {"MEMORY", "FILE"})
    void oneValueThatFillsAMutationIsStored(MediumKind kind) {
        open(new SimulatedMedium(kind));
        PlainTable table = new PlainTable(store, clock);
        ByteBuffer value = ByteBuffer.allocate(MAX_MUTATION_BYTES);
        table.insert(0, IntStream.of(0), value, Cell.NO_TTL);
        new Random(1).nextBytes(value.array());

        table.insert(0, IntStream.of(0), value, Cell.NO_TTL);

        assertThat(value.equals(new PlainTable(recovered(), clock).select(0).get(0)))
                .isTrue();
    }

    /** An empty row takes about ten bytes of a mutation, so the soak test writes more rows than a mutation can hold. */
    @ParameterizedTest
    @EnumSource(names = {"MEMORY", "FILE"})
    void veryManyRowsAreStored(MediumKind kind) {
        int rows = Soak.count(100_000, 2_000_000);
        open(new SimulatedMedium(kind));

        new PlainTable(store, clock).insert(0, IntStream.range(0, rows), ByteBuffer.allocate(0), Cell.NO_TTL);

        assertThat(Iterators.size(new PlainTable(recovered(), clock).read(0, Slice.ALL, false)))
                .isEqualTo(rows);
    }

    /** The keys alternate zero and non-zero bytes, which is the pattern that key escaping lengthens most. */
    @Test
    void theLongestPartitionKeyAndClusteringsAreStored() {
        open(new SimulatedMedium(MediumKind.FILE));
        TableMetadata table = RandomRows.newTable()
                .addClusteringColumn("ck", BytesType.instance)
                .build();
        DecoratedKey key = table.partitioner.decorateKey(longestKey(0));
        PartitionUpdate.Builder update = new PartitionUpdate.Builder(table, key, table.regularAndStaticColumns(), 2);
        IntStream.range(0, 2)
                .forEach(last -> update.add(BTreeRow.noCellLiveRow(
                        Clustering.make(longestKey(last)), LivenessInfo.expiring(1, 60, clock.nowSecond()))));

        store.newGeneration(() -> table).put(update.build());

        assertThat(Lists.newArrayList(
                        recovered().read(key, new ReadSelection(Slices.ALL, ColumnFilter.all(table), false))))
                .map(row -> row.clustering().bufferAt(0))
                .containsExactly(longestKey(0), longestKey(1));
    }

    private static ByteBuffer longestKey(int lastByte) {
        ByteBuffer key = ByteBuffer.allocate(MAX_KEY_BYTES);
        IntStream.range(0, MAX_KEY_BYTES).forEach(index -> key.put(index, (byte) (index % 2)));
        return key.put(MAX_KEY_BYTES - 1, (byte) lastByte);
    }

    private Generation recovered() {
        open(medium.crash(medium.kind() == MediumKind.FILE ? Fault.DROP : Fault.KILL, new Random(1)));
        assertThat(Check.findings(store.forest())).isEmpty();
        return Iterables.getOnlyElement(store.generations());
    }

    private void open(SimulatedMedium next) {
        RandomRows.initializeCassandra();
        medium = next;
        store = Store.open(Heap.open(next, next.options().logBytes(SMALLEST_LOG_BYTES)), occupied -> {});
    }
}
