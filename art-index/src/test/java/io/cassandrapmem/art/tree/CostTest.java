package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.Meter;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.Random;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/**
 * Pins the number of flushes, syncs and loads of each operation. Unlike timings, these counts are the same on every
 * machine.
 */
class CostTest {
    private static final int COMMITS = 20_000;
    private static final byte[] VALUE = new byte[100];

    private SimulatedMedium medium;
    private Tree tree;

    @Test
    void aCommitFlushesEachNewBlockAndOneRecord() {
        open(MediumKind.DAX);
        assertThat(flushesOf(() -> put("a"))).as("a first leaf").isEqualTo(2);
        assertThat(flushesOf(() -> put("b"))).as("a leaf and a new node").isEqualTo(3);
        assertThat(flushesOf(() -> put("c"))).as("a leaf in a free slot").isEqualTo(2);
        assertThat(flushesOf(() -> put("c"))).as("an overwrite").isEqualTo(2);
        put("d");
        assertThat(flushesOf(() -> put("e"))).as("a leaf and a grown node").isEqualTo(3);
        assertThat(flushesOf(() -> tree.remove(Bytes.of("e")))).as("a removal").isEqualTo(1);
    }

    @Test
    void whatChangesNothingFlushesNothing() {
        open(MediumKind.DAX);
        put("a");
        assertThat(flushesOf(() -> tree.get(Bytes.of("a")))).isZero();
        assertThat(flushesOf(() -> tree.remove(Bytes.of("absent")))).isZero();
    }

    @Test
    void neighbouringBlocksShareAFlush() {
        open(MediumKind.DAX);
        assertThat(flushesOf(() -> tree.put(Bytes.of("chain"), new byte[20_000])))
                .isEqualTo(2);
    }

    /** The count includes the words that commits change, which are flushed later, when the ring's floor moves. */
    @Test
    void inTheLongRunAnInsertTakesAboutThreeFlushes() {
        open(MediumKind.DAX);
        assertThat(meter(number -> put(scattered(number))).flushes() / (double) COMMITS)
                .isBetween(3.0, 3.1);
    }

    @Test
    void onAFileACommitTakesOneSyncAndWaitingCommitsShareIt() {
        open(MediumKind.FILE);
        Meter meter = Meter.on(medium);
        put("alone");
        assertThat(meter.syncs()).isEqualTo(1);

        long ticket = 0;
        for (int number = 0; number < 50; number++) {
            byte[] key = Bytes.of(scattered(number));
            ticket = tree.shard().submit(Priority.WRITE, commit -> tree.put(commit, key, VALUE));
        }
        tree.shard().await(ticket);
        assertThat(meter.syncs()).isEqualTo(2);
    }

    @Test
    void insertsHeatNoLineThoughEachChangesTheCounters() {
        open(MediumKind.DAX);
        assertNoHotspot(meter(number -> put(scattered(number))));
    }

    @Test
    void overwritesOfOneKeyHeatNoLine() {
        open(MediumKind.DAX);
        assertNoHotspot(meter(number -> put("hot")));
    }

    @Test
    void aQueueHeatsNoLine() {
        open(MediumKind.DAX);
        assertNoHotspot(meter(number -> tree.shard().commit(Priority.WRITE, commit -> {
            tree.put(commit, Bytes.of("item " + number), VALUE);
            tree.remove(commit, Bytes.of("item " + (number - 10)));
        })));
    }

    @Test
    void recoveryReadsNoEntry() {
        open(MediumKind.DAX);
        IntStream.range(0, COMMITS).forEach(number -> put(scattered(number)));
        SimulatedMedium image = medium.crash(Fault.DROP, new Random(1));
        Meter recovery = Meter.on(image);
        Tree recovered = new Forest(Heap.open(image, image.options())).find(0, "tree");

        Meter reading = Meter.on(image);
        IntStream.range(0, COMMITS)
                .forEach(number ->
                        assertThat(recovered.get(Bytes.of(scattered(number)))).isEqualTo(VALUE));
        assertThat(recovery.loadedLines().intersects(reading.loadedLines())).isFalse();
    }

    /** If every commit flushed a word that it changes, that word's cache line would have {@link #COMMITS} flushes. */
    private static void assertNoHotspot(Meter meter) {
        assertThat(meter.flushesOfHottestLine()).isLessThan(COMMITS / 100);
    }

    private void open(MediumKind kind) {
        medium = new SimulatedMedium(kind);
        tree = new Forest(Heap.open(medium, medium.options())).open(0, "tree", Priority.WRITE);
    }

    private void put(String key) {
        tree.put(Bytes.of(key), VALUE);
    }

    private int flushesOf(Runnable operation) {
        Meter meter = Meter.on(medium);
        operation.run();
        return meter.flushes();
    }

    private Meter meter(IntConsumer commit) {
        Meter meter = Meter.on(medium);
        IntStream.range(0, COMMITS).forEach(commit);
        return meter;
    }

    private static String scattered(int number) {
        return Keys.UNIFORM.next(new Random(number * 0x9E3779B97F4A7C15L));
    }
}
