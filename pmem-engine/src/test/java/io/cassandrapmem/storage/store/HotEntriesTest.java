package io.cassandrapmem.storage.store;

import static io.cassandrapmem.storage.model.PlainTable.METADATA;
import static io.cassandrapmem.storage.model.PlainTable.key;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Streams;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.storage.format.ProjectedRows;
import io.cassandrapmem.storage.format.Projection;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.partition.Coverage;
import io.cassandrapmem.storage.partition.EntryScan;
import io.cassandrapmem.storage.partition.ReadSelection;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** One delta stands for the table's memtables and SSTables, which every complete entry must equal. */
@ParameterizedClass
@EnumSource(names = {"DAX", "FILE"})
class HotEntriesTest {
    private static final ReadSelection ALL = new ReadSelection(Slices.ALL, ColumnFilter.all(METADATA), false);

    /** Enough rows for a fill of three pieces. */
    private static final int WIDE_ROWS = 600;

    @AutoClose
    private final SimulatedStore machine;

    private final HotEntries hot;
    private final PlainTable table;

    HotEntriesTest(MediumKind kind) {
        machine = new SimulatedStore(kind);
        hot = HotEntries.create(machine.store(), () -> METADATA, 42);
        hot.record();
        Generation delta = machine.store().newGeneration(() -> METADATA);
        delta.setRole(new Role.Delta(1234, 56));
        delta.writeThroughTo(() -> hot);
        table = new PlainTable(delta, new FakeClock()).onShortPath();
    }

    @Test
    void whatAWriteToAColdKeyMakesDependsOnTheCoverage() {
        table.insert(1, IntStream.of(0));
        assertThat(hot.generation.partitionCount()).isZero();

        hot.setCoverage(Coverage.LOADING);
        table.insert(1, IntStream.of(1));
        assertThat(hot.generation.partitionCount()).isOne();
        assertThat(hot.knows(key(1))).isFalse();
        assertThat(hot.readSmall(key(1))).isNull();
        assertThat(hot.readSmall(key(2)).isUnknown()).isTrue();

        hot.setCoverage(Coverage.WHOLE);
        table.insert(2, IntStream.of(0));
        assertThat(hot.knows(key(1))).isFalse();
        assertThat(table.values(hot.read(key(2), ALL))).containsOnlyKeys(0);
        assertThat(table.values(hot.read(key(3), ALL))).isEmpty();
    }

    @Test
    void aPartialCopyRemembersThatAKeyHasNoRows() {
        fill(1, piece -> {});

        assertThat(table.values(hot.read(key(1), ALL))).isEmpty();
        assertThat(hot.readSmall(key(1)).isUnknown()).isFalse();
        table.insert(1, IntStream.of(5));
        assertThat(table.values(hot.read(key(1), ALL))).containsOnlyKeys(5);
        hot.evict(key(1));
        assertThat(hot.knows(key(1))).isFalse();
    }

    @Test
    void writesAndDeletionsBetweenThePiecesOfAFillAreKept() {
        table.insert(1, IntStream.range(0, WIDE_ROWS));

        fill(1, piece -> {
            assertThat(hot.knows(key(1))).isFalse();
            assertThat(hot.projectWide(key(1), Slices.ALL, 1, sink())).isFalse();
            table.deleteRange(1, 500 - 200 * piece, 520 - 200 * piece);
            table.insert(1, IntStream.of(piece, 599 - piece, 1000 + piece), ByteBuffer.allocate(3), Cell.NO_TTL);
        });

        assertThat(table.values(hot.read(key(1), ALL))).hasSize(WIDE_ROWS - 60).isEqualTo(table.select(1));
        machine.assertSound();
    }

    @Test
    void aFillWhoseEntryHasBeenEvictedMakesNone() {
        table.insert(1, IntStream.range(0, WIDE_ROWS));

        fill(1, piece -> {
            if (piece == 1) {
                hot.evict(key(1));
                table.deletePartition(1);
            }
        });

        assertThat(hot.generation.contains(key(1))).isFalse();
    }

    @Test
    void aLoadLeavesAKeyAloneThatWasWrittenAfterTheLoadHadReadIt() {
        table.insert(1, IntStream.of(0));
        hot.setCoverage(Coverage.LOADING);

        try (UnfilteredRowIterator old = table.read(1, Slice.ALL, false);
                CommitBatch batch = new CommitBatch(hot.generation)) {
            hot.load(
                    old,
                    bytes -> {
                        table.deletePartition(1);
                        return true;
                    },
                    batch);
        }

        assertThat(hot.knows(key(1))).isFalse();
    }

    @Test
    void aReaderCanTellThatTheCopyHasNotBeenWholeAllTheTime() {
        hot.setCoverage(Coverage.WHOLE);
        long spell = hot.wholeSpell();
        hot.setFingerprint(43);
        assertThat(hot.isStillWhole(spell)).isTrue();

        hot.setCoverage(Coverage.PARTIAL);
        hot.setCoverage(Coverage.WHOLE);

        assertThat(hot.isStillWhole(spell)).isFalse();
    }

    @Test
    void aRetiredCopyAnswersNothingAndLetsWritesPass() {
        hot.setCoverage(Coverage.WHOLE);
        table.insert(1, IntStream.of(0));

        hot.generation.retire();
        table.insert(1, IntStream.of(1));

        assertThat(table.select(1)).containsOnlyKeys(0, 1);
        assertThat(hot.knows(key(1))).isFalse();
        assertThat(hot.readSmall(key(2))).isNull();
    }

    @Test
    void rolesSurviveARestartAndDoNotCountAsTheOnlyCopy() {
        table.insert(1, IntStream.of(0));
        hot.setCoverage(Coverage.WHOLE);

        machine.loseAndRegainPower();

        List<Generation> stored = machine.store().generations();
        assertThat(stored.get(0).role()).extracting("coverage", "fingerprint").containsExactly(Coverage.WHOLE, 42L);
        assertThat(stored.get(1).role()).extracting("logSegment", "logOffset").containsExactly(1234L, 56);
        assertThat(machine.occupancy()).containsOnly(false);
    }

    @Test
    void rolesAndAFillingEntryAreStoredAsTheFormatSays() {
        table.insert(1, IntStream.of(0));
        hot.setCoverage(Coverage.LOADING);
        hot.beginFill(key(1));

        // After the flags comes the random tag, of five bytes.
        assertThat(storedValues(Catalogue.TREE))
                .satisfiesExactly(
                        copy -> assertThat(copy).matches("1a.{10}" + "01" + "000000000000002a.*"),
                        delta -> assertThat(delta).matches("16.{10}" + "00000000000004d2" + "38.*"));
        assertThat(storedValues(Store.treeName(hot.generation.number(), Generation.PARTITIONS)))
                .containsExactly("300000");
    }

    private List<String> storedValues(String treeName) {
        return machine.store().trees(treeName).stream()
                .flatMap(tree ->
                        Streams.stream(new EntryScan(tree, null, true, true, entry -> false, Integer.MAX_VALUE)))
                .map(entry -> HexFormat.of().formatHex(entry.value()))
                .toList();
    }

    @Test
    void afterAPowerLossAtAnyStepAnEntryEqualsTheDeltaOrIsNotComplete() {
        table.insert(1, IntStream.range(0, 300));
        table.insert(2, IntStream.range(0, 3));
        List<Integer> completeEntries = new ArrayList<>();
        Random random = new Random(1);
        machine.medium().observe(new SimulatedMedium.Observer() {
            @Override
            public void synced() {
                crashPoint(true);
            }

            @Override
            public void crashPoint(boolean before) {
                if (random.nextInt(Soak.count(8, 1)) == 0) {
                    Fault fault = Fault.values()[random.nextInt(Fault.values().length)];
                    completeEntries.add(countCompleteEntries(machine.medium().crash(fault, random)));
                }
            }
        });

        fill(1, piece -> table.deleteRange(1, 280 - 200 * piece, 290 - 200 * piece));
        fill(2, piece -> table.insert(2, IntStream.of(7)));
        for (int row = 0; row < 10; row++) {
            table.insert(1 + row % 2, IntStream.of(row), ByteBuffer.allocate(row), Cell.NO_TTL);
        }
        hot.invalidate(key(1));
        table.deletePartition(2);
        hot.evict(key(2));
        machine.medium().observe(new SimulatedMedium.Observer() {});

        assertThat(completeEntries).contains(0, 2);
    }

    private int countCompleteEntries(SimulatedMedium image) {
        try (SimulatedStore crashed = new SimulatedStore(image)) {
            List<Generation> stored = crashed.store().generations();
            stored.forEach(generation -> generation.useSchema(() -> METADATA));
            HotEntries entries = new HotEntries(stored.get(0));
            PlainTable delta = new PlainTable(stored.get(1), new FakeClock());
            int[] complete =
                    IntStream.of(1, 2).filter(k -> entries.knows(key(k))).toArray();
            for (int k : complete) {
                assertThat(delta.values(entries.read(key(k), ALL))).isEqualTo(delta.select(k));
            }
            return complete.length;
        }
    }

    /** Fills a key from the delta, and calls {@code beforePiece} with the number of each piece after reading it. */
    private void fill(int partition, IntConsumer beforePiece) {
        hot.beginFill(key(partition));
        AtomicInteger pieces = new AtomicInteger();
        try (UnfilteredRowIterator rows = Objects.requireNonNullElseGet(
                        table.read(partition, Slice.ALL, false),
                        () -> EmptyIterators.unfilteredRow(METADATA, key(partition), false));
                CommitBatch batch = new CommitBatch(hot.generation)) {
            hot.fill(
                    rows,
                    bytes -> {
                        beforePiece.accept(pieces.getAndIncrement());
                        return true;
                    },
                    batch);
        }
    }

    private ProjectedRows sink() {
        Projection value = hot.generation
                .format()
                .project(List.of(METADATA.regularColumns().getSimple(0)))
                .orElseThrow();
        return new ProjectedRows(value, new ByteBuffer[0], 0, 0);
    }
}
