package io.cassandrapmem.storage.store;

import static io.cassandrapmem.art.medium.Medium.EXTENT_BYTES;
import static io.cassandrapmem.art.medium.Medium.EXTENT_HEAD_BYTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.primitives.Bytes;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.model.Documents;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.PartitionTree;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.partition.TimeBounds;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Follows a table's compression dictionaries from their training to their freeing. */
class CompressionTest {
    private static final int PARTITIONS = 400;
    private static final int WIDE = 0;

    @AutoClose
    private SimulatedStore machine = new SimulatedStore(MediumKind.DAX);

    private final FakeClock clock = new FakeClock();
    private final Random random = new Random(1);
    private final Map<Integer, Map<Integer, ByteBuffer>> expected = new HashMap<>();
    private PlainTable table = new PlainTable(machine.store(), clock);
    private long timestamp;

    @Test
    void documentsShrinkAndTheRawSizeStays() {
        fill(Documents::order);
        long before = generation().sizeBytes();

        assertThat(review()).isTrue();

        assertThat(generation().sizeBytes()).isLessThan(before / 3);
        assertThat(generation().rawBytes()).isBetween(before * 9 / 10, before * 11 / 10);
        assertThat(review()).isFalse();
        restart();
        assertHoldsTheRows();
    }

    @Test
    void randomBytesGetNoDictionary() {
        fill(CompressionTest::noise);

        assertThat(review()).isFalse();
    }

    @ParameterizedTest
    @CsvSource({"840, false", "1000, true"})
    void aFirstDictionaryMustSaveTwoFifthsOfTheSpace(int zerosOf2000Bytes, boolean isTaken) {
        fill(source -> partlyZeros(source, zerosOf2000Bytes));

        assertThat(review()).isEqualTo(isTaken);
    }

    @Test
    void aTableThatWouldSaveAThirdIsNotTrainedOnForAFirstDictionary() {
        fill(source -> partlyZeros(source, 700));

        Training training = Training.of(generation(), random);

        assertThat(training.isPromising(0.6)).isFalse();
        assertThat(training.replacement()).isPresent();
    }

    private static ByteBuffer partlyZeros(Random source, int zerosOf2000Bytes) {
        byte[] value = new byte[2000];
        source.nextBytes(value);
        Arrays.fill(value, 0, zerosOf2000Bytes, (byte) 0);
        return ByteBuffer.wrap(value);
    }

    @Test
    void aTableWhoseDataDriftsGetsANewDictionaryAndLosesTheOld() {
        fill(Documents::order);
        review();
        fill(Documents::ticket);
        long drifted = generation().sizeBytes();

        assertThat(review()).isTrue();

        assertThat(generation().sizeBytes()).isLessThan(drifted / 2);
        assertThat(dictionaryTrees()).isEqualTo(2);
        assertHoldsTheRows();
    }

    @Test
    void aDictionaryIsFreedWithItsLastUser() {
        fill(Documents::order);
        review();
        fill(CompressionTest::noise);

        assertThat(review()).isTrue();

        assertThat(dictionaryTrees()).isZero();
        assertHoldsTheRows();
    }

    @Test
    void aDictionaryIsFreedWhenAllRowsAreInRunsThatNeedNone() {
        IntStream.range(0, 20_000).forEach(row -> insert(WIDE, row, ByteBuffer.allocate(8)));
        generation().compression().switchTo(Documents.anyDictionary(random));

        assertThat(review()).isTrue();

        assertThat(dictionaryTrees()).isZero();
    }

    @Test
    void aPassLeavesTheReserveOfAFullHeapToDeletions() {
        machine.medium().roomFor(machine.medium().extents());
        int rows = PlainTable.untilFull(partition -> insert(partition, 0, Documents.order(random)));

        assertThatThrownBy(this::review).isInstanceOf(HeapFullException.class);
        assertThat(generation().savedBytes()).isLessThan(100_000);
        for (int partition = 0; partition < rows / 2; partition++) {
            table.usingTimestamp(++timestamp).deletePartition(partition);
            expected.put(partition, Map.of());
        }
        SimulatedStore.recompress(generation());

        IntStream.range(rows, 2 * rows).forEach(partition -> insert(partition, 0, Documents.order(random)));
        assertHoldsTheRows();
    }

    @Test
    void decompressingATableDoesNotFillTheHeap() {
        machine.medium().roomFor(machine.medium().extents());
        fill(Documents::order);
        review();
        Heap heap = machine.store().heap();
        for (int partition = PARTITIONS; heap.freeBytes() > heap.usableBytes() / 6; partition++) {
            insert(partition, 0, Documents.order(random));
        }
        assertThat(machine.store().expansion()).isGreaterThan(1);

        generation().compression().switchTo(null);

        assertThatThrownBy(() -> SimulatedStore.recompress(generation())).hasMessageContaining("stay compressed");
        insert(1, 0, Documents.order(random));
        assertHoldsTheRows();
    }

    @Test
    void theStringsOfTheSampledPartitionsAreNoReasonForANewDictionary() {
        for (int partition = 0; partition < 100; partition++) {
            byte[] own = Arrays.copyOf(noise(random).array(), 100);
            for (int row = 0; row < 50; row++) {
                insert(
                        partition,
                        row,
                        ByteBuffer.wrap(
                                Bytes.concat(own, Documents.order(random).array())));
            }
        }

        assertThat(review()).isTrue();

        assertThat(IntStream.range(0, 5).filter(again -> review())).hasSizeLessThan(2);
    }

    @Test
    void aPassThatMeetsDamageKeepsTheOldDictionary() {
        fill(Documents::order);
        review();
        long[] lastLoaded = {0};
        machine.medium().observe(new SimulatedMedium.Observer() {
            @Override
            public void loaded(long address, int length) {
                lastLoaded[0] = length > Long.BYTES ? address : lastLoaded[0];
            }
        });
        generation().contains(PlainTable.key(7));
        machine.medium().observe(new SimulatedMedium.Observer() {});
        machine.medium().flipBit(lastLoaded[0], 0);

        generation().compression().switchTo(null);
        assertThatThrownBy(() -> SimulatedStore.recompress(generation())).isInstanceOf(HeapDamagedException.class);

        restart();
        expected.remove(7);
        assertHoldsTheRowsDespiteDamage();
        assertThat(dictionaryTrees()).isEqualTo(2);
    }

    @Test
    void aRetiredGenerationLeavesNoDictionary() {
        fill(Documents::order);
        review();

        generation().retire();
        generation().discard();
        machine.collectGarbage();

        assertThat(machine.store().heap().usedBytes()).isLessThan(256);
    }

    @Test
    void readsThatBeganEarlierOutliveTheirDictionary() {
        fill(Documents::order);
        review();
        List<StoredPartition> scanned = Lists.newArrayList(generation().scan(KeyRange.ALL));
        UnfilteredRowIterator wide = table.read(WIDE, Slice.ALL, false);

        generation().compression().switchTo(null);
        SimulatedStore.recompress(generation());

        assertThat(dictionaryTrees()).isZero();
        assertThat(table.values(wide)).isEqualTo(expected.get(WIDE));
        for (StoredPartition partition : scanned) {
            assertThat(table.values(partition.unfilteredIterator()))
                    .isEqualTo(expected.get(partition.partitionKey().getKey().getInt(0)));
        }
    }

    @Test
    void aScanFindsADictionaryThatIsNewerThanTheScan() {
        fill(Documents::order);
        Iterator<StoredPartition> scan = generation().scan(KeyRange.ALL);

        review();

        assertThat(Lists.newArrayList(scan))
                .hasSize(PARTITIONS)
                .allSatisfy(partition -> assertThat(table.values(partition.unfilteredIterator()))
                        .isEqualTo(
                                expected.get(partition.partitionKey().getKey().getInt(0))));
    }

    @Test
    void aPassWaitsForAWriteThatHasTakenTheOldDictionary() {
        // The write must hold a shard that neither the catalogue nor another partition needs.
        insert(firstPartitionIn(0), 0, Documents.order(random));
        generation().compression().switchTo(Documents.anyDictionary(random));
        int partition = firstPartitionIn(1);
        ByteBuffer value = Documents.order(random);
        Cell<?> cell = BufferCell.live(PlainTable.METADATA.regularColumns().getSimple(0), 1, value);
        PartitionUpdate update = PartitionUpdate.singleRowUpdate(
                PlainTable.METADATA,
                PlainTable.key(partition),
                BTreeRow.singleCellRow(PlainTable.METADATA.comparator.make(0), cell));
        TimeBounds times = TimeBounds.of(update);
        PartitionTree tree = generation().prepareWrite(1, update.columns(), times);
        CompletableFuture<Void> isMerged = new CompletableFuture<>();
        CompletableFuture<Void> pass = isMerged.thenRunAsync(() -> {
            generation().compression().switchTo(null);
            SimulatedStore.recompress(generation());
        });

        machine.store().heap().shard(1).commit(Priority.WRITE, commit -> {
            tree.merge(commit, Keys.partition(update.partitionKey()), update, times, false);
            isMerged.complete(null);
            assertThatThrownBy(() -> pass.get(300, TimeUnit.MILLISECONDS)).isInstanceOf(TimeoutException.class);
        });

        pass.join();
        assertThat(dictionaryTrees()).isZero();
        assertThat(table.select(partition)).isEqualTo(Map.of(0, value));
    }

    private int firstPartitionIn(int shard) {
        return IntStream.iterate(0, partition -> partition + 1)
                .filter(partition -> generation().shardOf(Keys.partition(PlainTable.key(partition))) == shard)
                .findFirst()
                .orElseThrow();
    }

    @ParameterizedTest
    @ValueSource(strings = {"DAX", "FILE"})
    void writesAndReadsRaceWithChangesOfTheDictionary(MediumKind kind) {
        machine.close();
        machine = new SimulatedStore(kind);
        table = new PlainTable(machine.store(), clock);
        insert(WIDE, 0, Documents.order(random));
        AtomicBoolean isDone = new AtomicBoolean();
        CompletableFuture<Void> changes = CompletableFuture.runAsync(() -> {
            try {
                for (int left = 100; left > 0; left--) {
                    generation().compression().switchTo(Documents.anyDictionary(new Random(left)));
                    SimulatedStore.recompress(generation());
                }
            } finally {
                isDone.set(true);
            }
        });

        while (!isDone.get()) {
            int partition = random.nextInt(20);
            insert(partition, partition == WIDE ? random.nextInt(40) : 0, Documents.order(random));
            assertThat(table.select(partition)).isEqualTo(expected.get(partition));
        }

        changes.join();
        restart();
        assertHoldsTheRows();
    }

    @Test
    void aRowOfTenMegabytesStaysUncompressedAndOneOfAHundredKilobytesDoesNot() {
        insert(1, 0, ByteBuffer.allocate(10 << 20));
        insert(2, 0, ByteBuffer.allocate(100_000));

        generation().compression().switchTo(Documents.anyDictionary(random));
        SimulatedStore.recompress(generation());

        assertThat(generation().rawBytes() - generation().sizeBytes()).isBetween(99_000L, 100_100L);
        assertHoldsTheRows();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aDamagedCopyCostsNoRowAndIsStoredAnew(int copy) {
        fill(Documents::order);
        review();
        List<Integer> copies = addressesOfTheDictionary();

        machine.medium().flipBit(copies.get(copy), 3);
        restart();
        assertThat(Check.findings(machine.store().forest())).isNotEmpty();
        assertHoldsTheRowsDespiteDamage();

        generation().compression().keepCopies();
        machine.medium().flipBit(copies.get(1 - copy), 3);
        restart();
        assertHoldsTheRowsDespiteDamage();
    }

    @Test
    void rowsWhoseDictionaryIsLostReadAsDamagedAndTheTableTakesWrites() {
        fill(Documents::order);
        review();

        addressesOfTheDictionary().forEach(address -> machine.medium().flipBit(address, 3));
        restart();

        assertThatThrownBy(() -> table.select(1))
                .isInstanceOf(FormatException.class)
                .hasMessageContaining("lost");
        insert(PARTITIONS, 0, Documents.order(random));
        assertThat(table.select(PARTITIONS)).isEqualTo(expected.get(PARTITIONS));
        List<RuntimeException> losses = new ArrayList<>();
        try (var salvaged = generation().salvage((key, cause) -> losses.add(cause))) {
            List<Map<Integer, ByteBuffer>> found = new ArrayList<>();
            salvaged.forEachRemaining(rows -> found.add(table.values(rows)));
            assertThat(found).filteredOn(rows -> !rows.isEmpty()).containsExactly(expected.get(PARTITIONS));
        }
        assertThat(losses).hasSizeGreaterThanOrEqualTo(PARTITIONS);
    }

    /** Finds the start of both copies, by the magic number and the id with which a trained dictionary begins. */
    private List<Integer> addressesOfTheDictionary() {
        byte[] start =
                Arrays.copyOf(generation().compression().current().orElseThrow().bytes(), 16);
        byte[] heap = new byte[machine.medium().extents() * EXTENT_BYTES];
        for (int at = EXTENT_HEAD_BYTES; at < heap.length; at += EXTENT_BYTES) {
            machine.medium().read(at, heap, at, EXTENT_BYTES - EXTENT_HEAD_BYTES);
        }
        List<Integer> addresses = new ArrayList<>();
        for (int at = Bytes.indexOf(heap, start); at >= 0; at = Bytes.indexOf(heap, start)) {
            addresses.add(at);
            heap[at]++;
        }
        assertThat(addresses).hasSize(2);
        return addresses;
    }

    private static ByteBuffer noise(Random random) {
        byte[] value = new byte[900];
        random.nextBytes(value);
        return ByteBuffer.wrap(value);
    }

    private void fill(Function<Random, ByteBuffer> values) {
        IntStream.range(1, PARTITIONS).forEach(partition -> insert(partition, 0, values.apply(random)));
        IntStream.range(0, 100).forEach(row -> insert(WIDE, row, values.apply(random)));
    }

    private void insert(int partition, int row, ByteBuffer value) {
        table.usingTimestamp(++timestamp).insert(partition, IntStream.of(row), value, Cell.NO_TTL);
        expected.computeIfAbsent(partition, first -> new TreeMap<>()).put(row, value);
    }

    private boolean review() {
        boolean hasChanged = generation().compression().review(Training.of(generation(), random)::choose);
        SimulatedStore.recompress(generation());
        return hasChanged;
    }

    private Generation generation() {
        return table.generation();
    }

    private long dictionaryTrees() {
        return IntStream.range(0, machine.store().heap().shardCount())
                .mapToObj(machine.store().forest()::trees)
                .flatMap(trees -> trees.stream())
                .filter(tree -> tree.name().contains("dictionary"))
                .count();
    }

    private void restart() {
        machine.loseAndRegainPower();
        Generation generation = Iterables.getOnlyElement(machine.store().generations());
        generation.useSchema(() -> PlainTable.METADATA);
        table = new PlainTable(generation, clock);
    }

    private void assertHoldsTheRows() {
        assertHoldsTheRowsDespiteDamage();
        machine.assertSound();
    }

    private void assertHoldsTheRowsDespiteDamage() {
        expected.forEach(
                (partition, rows) -> assertThat(table.select(partition)).isEqualTo(rows));
    }
}
