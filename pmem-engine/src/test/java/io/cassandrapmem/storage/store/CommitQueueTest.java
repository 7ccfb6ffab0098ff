package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Meter;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Each queued update gets exactly one outcome, and counts as applied only once it is durable. */
class CommitQueueTest {
    private static final int GROUP = 50;

    private final SimulatedStore machine = new SimulatedStore(new SimulatedMedium(MediumKind.FILE).roomFor(1));
    private final PlainTable table = new PlainTable(machine.store(), new FakeClock());
    private final Queue<Runnable> tasks = new ArrayDeque<>();
    private final CommitQueue queue = new CommitQueue(tasks::add);
    private final List<Boolean> outcomes = new ArrayList<>();

    @BeforeEach
    void createTheTrees() {
        IntStream.range(0, GROUP).forEach(partition -> table.insert(partition, IntStream.of(-1)));
    }

    @Test
    void aGroupSharesOneSyncAndIsReportedOnlyAfterIt() {
        Meter meter = Meter.on(machine.medium());
        List<Integer> syncsAtOutcome = new ArrayList<>();
        for (int partition = 0; partition < GROUP; partition++) {
            queue.offer(table.generation(), update(partition, 10), isApplied -> {
                outcomes.add(isApplied);
                syncsAtOutcome.add(meter.syncs());
            });
            queue.wake();
        }
        assertThat(tasks).hasSize(1);
        assertThat(table.select(0)).containsOnlyKeys(-1);

        tasks.remove().run();

        assertThat(outcomes).isEqualTo(Collections.nCopies(GROUP, true));
        assertThat(syncsAtOutcome).containsOnly(1);
        IntStream.range(0, GROUP).forEach(k -> assertThat(table.select(k)).containsOnlyKeys(-1, 0));
    }

    @Test
    void afterAFailedSyncNoUpdateCountsAsApplied() {
        machine.medium().failSyncs(true);
        commit(List.of(update(0, 10), update(1, 10)));
        machine.medium().failSyncs(false);
        commit(List.of(update(2, 10)));

        assertThat(outcomes).containsExactly(false, false, false);
        assertThat(table.select(0)).containsOnlyKeys(-1);
    }

    @Test
    void anUpdateThatDoesNotFitFailsAlone() {
        commit(List.of(update(0, 10), update(1, 8 << 20), update(2, 10)));

        assertThat(outcomes).containsExactly(true, false, true);
        assertThat(table.select(1)).containsOnlyKeys(-1);
        machine.assertSound();
    }

    @Test
    void aMergeWithALargeRowIsLeftToTheCaller() {
        table.insert(1, IntStream.of(0), ByteBuffer.allocate(100_000), Cell.NO_TTL);

        commit(List.of(update(0, 10), update(1, 10), update(2, 10)));

        assertThat(outcomes).containsExactly(true, false, true);
        assertThat(table.select(1).get(0).remaining()).isEqualTo(100_000);
    }

    @Test
    void aShardThatStaysBusyHoldsUpNoOtherShard() {
        IntUnaryOperator shardOf = partition -> table.generation().shardOf(Keys.partition(PlainTable.key(partition)));
        int elsewhere = IntStream.range(0, GROUP)
                .filter(partition -> shardOf.applyAsInt(partition) != shardOf.applyAsInt(0))
                .findFirst()
                .orElseThrow();
        Runnable commit = () -> commit(List.of(update(0, 10), update(elsewhere, 10)));

        machine.store()
                .heap()
                .shard(shardOf.applyAsInt(0))
                .betweenCommits(
                        () -> assertThat(CompletableFuture.runAsync(commit)).succeedsWithin(Duration.ofMinutes(1)));

        assertThat(outcomes).containsExactly(false, true);
    }

    @Test
    void aListenerThatThrowsDoesNotSilenceTheOthers() {
        queue.offer(table.generation(), update(0, 10), isApplied -> {
            throw new IllegalStateException("expected by the test");
        });

        commit(List.of(update(1, 10)));

        assertThat(outcomes).containsExactly(true);
    }

    @Test
    void aFullQueueDeclinesUntilItHasBeenEmptied() {
        for (int i = 0; i < CommitQueue.CAPACITY; i++) {
            assertThat(queue.offer(table.generation(), update(0, 10), outcomes::add))
                    .isTrue();
        }
        assertThat(queue.offer(table.generation(), update(0, 10), outcomes::add))
                .isFalse();

        commit(List.of());
        commit(List.of(update(1, 10)));

        assertThat(outcomes).hasSize(CommitQueue.CAPACITY + 1);
    }

    @Test
    void noWakeUpIsLostBetweenThreads() throws InterruptedException {
        int updates = CommitQueue.CAPACITY;
        ExecutorService committers = Executors.newFixedThreadPool(CommitQueue.COMMITTERS);
        CommitQueue shared = new CommitQueue(committers);
        AtomicIntegerArray reports = new AtomicIntegerArray(updates);
        AtomicInteger applied = new AtomicInteger();
        CountDownLatch reported = new CountDownLatch(updates);

        IntStream.range(0, updates).parallel().forEach(partition -> {
            shared.offer(table.generation(), update(partition, 10), isApplied -> {
                reports.incrementAndGet(partition);
                applied.addAndGet(isApplied ? 1 : 0);
                reported.countDown();
            });
            shared.wake();
        });

        assertThat(reported.await(1, TimeUnit.MINUTES)).isTrue();
        committers.shutdown();
        assertThat(IntStream.range(0, updates).map(reports::get)).containsOnly(1);
        // A committer declines an update if the other committer loses its core while it holds the update's shard.
        assertThat(table.generation().partitionCount()).isPositive().isEqualTo(applied.get());
    }

    private void commit(List<PartitionUpdate> updates) {
        updates.forEach(update -> queue.offer(table.generation(), update, outcomes::add));
        queue.wake();
        tasks.remove().run();
    }

    private static PartitionUpdate update(int partition, int valueBytes) {
        Cell<?> cell = BufferCell.live(
                PlainTable.METADATA.regularColumns().getSimple(0), 1_000_000, ByteBuffer.allocate(valueBytes));
        return PartitionUpdate.singleRowUpdate(
                PlainTable.METADATA,
                PlainTable.key(partition),
                BTreeRow.singleCellRow(PlainTable.METADATA.comparator.make(0), cell));
    }
}
