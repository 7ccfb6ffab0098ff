package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.partition.IndexFunction;
import io.cassandrapmem.storage.partition.KeyRange;
import java.nio.ByteBuffer;
import java.util.stream.IntStream;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class GenerationIndexesTest {
    private static final String NAME = "values";
    private static final int WIDE_ROWS = 1000;
    private static final IndexFunction BY_VALUE =
            (partition, row, entries) -> row.cells().forEach(cell -> {
                if (cell.isLive(IndexFunction.BEFORE_ANY_EXPIRY)) {
                    entries.accept(
                            Bytes.concat(
                                    ByteBufferUtil.getArray(cell.buffer()),
                                    Keys.partition(partition),
                                    Keys.clustering(PlainTable.METADATA.comparator, row.clustering())),
                            new byte[0]);
                }
            });

    @AutoClose
    private final SimulatedStore simulated = new SimulatedStore(MediumKind.DAX);

    private final FakeClock clock = new FakeClock();
    private final PlainTable table = new PlainTable(simulated.store(), clock);
    private final Generation generation = table.generation();

    @Test
    void everyWayThatARowGoesTakesItsEntryAlong() {
        generation.indexes().attach(NAME, BY_VALUE);
        for (int partition = 0; partition < 10; partition++) {
            table.insert(
                    partition,
                    IntStream.range(0, partition % 2 == 0 ? WIDE_ROWS : 3),
                    ByteBuffer.allocate(40),
                    partition < 2 ? 5 : Cell.NO_TTL);
        }
        assertThat(generation.indexes().count(NAME)).isEqualTo(5 * (WIDE_ROWS + 3));

        IntStream.of(2, 3).forEach(table::deletePartition);
        IntStream.of(4, 5).forEach(partition -> table.deleteRange(partition, 0, WIDE_ROWS));
        try (CommitBatch batch = new CommitBatch(generation)) {
            IntStream.of(6, 7)
                    .mapToObj(PlainTable::key)
                    .forEach(key -> batch.erase(
                            generation.scan(new KeyRange(key, true, key, true)).next()));
        }
        table.insert(8, IntStream.range(0, WIDE_ROWS), ByteBufferUtil.bytes("another"), Cell.NO_TTL);
        clock.advance(10);
        SimulatedStore.purge(generation, clock);

        assertThat(generation.indexes().count(NAME)).isEqualTo(WIDE_ROWS + 3);
        assertThat(generation.indexes().scan(NAME, new byte[] {1}, null, false))
                .toIterable()
                .hasSize(WIDE_ROWS);
        simulated.assertSound();
    }

    @Test
    void aBuildThatACrashCutsOffIsNotCompleteAndLeavesNothing() {
        table.insert(0, IntStream.range(0, WIDE_ROWS));
        long before = generation.sizeBytes();
        build();
        assertThat(generation.sizeBytes()).isGreaterThan(before);

        simulated.loseAndRegainPower();

        Generation recovered = simulated.store().generations().get(0);
        recovered.indexes().attach(NAME, BY_VALUE);
        assertThat(recovered.indexes().isComplete(NAME)).isFalse();
        assertThat(simulated.store().trees(Store.treeName(recovered.number(), "index-1")))
                .isEmpty();
    }

    @Test
    void anIndexThatNoOneMaintainsIsDroppedBeforeItCanGoStale() {
        table.insert(0, IntStream.range(0, WIDE_ROWS));
        generation.indexes().finishBuild(NAME, build());
        simulated.loseAndRegainPower();
        GenerationIndexes recovered = simulated.store().generations().get(0).indexes();
        assertThat(recovered.count(NAME)).isEqualTo(WIDE_ROWS);

        recovered.dropUnattached();

        assertThat(recovered.isComplete(NAME)).isFalse();
        assertThat(recovered.sizeBytes()).isZero();
    }

    @Test
    void collectingGivesUpAtItsLimitOfEntriesOrOfBytes() {
        generation.indexes().attach(NAME, BY_VALUE);
        table.insert(0, IntStream.range(0, 10), ByteBuffer.allocate(5000), Cell.NO_TTL);
        GenerationIndexes indexes = generation.indexes();

        assertThat(indexes.collect(NAME, new byte[0], null, 10, 60_000).orElseThrow())
                .hasSize(10);
        assertThat(indexes.collect(NAME, new byte[0], null, 9, 60_000)).isEmpty();
        assertThat(indexes.collect(NAME, new byte[0], null, 10, 40_000)).isEmpty();
    }

    private long build() {
        long slot = generation.indexes().beginBuild(BY_VALUE);
        try (CommitBatch batch = new CommitBatch(generation)) {
            generation.scan(KeyRange.ALL).forEachRemaining(partition -> batch.backfill(partition, slot));
        }
        return slot;
    }
}
