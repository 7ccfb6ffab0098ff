package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.store.Generation;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionPurger;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PartitionPurgeTest {
    private final FakeClock clock = new FakeClock();
    private final SimulatedStore machine = new SimulatedStore(MediumKind.DAX);
    private final PlainTable table = new PlainTable(machine.store(), clock);
    private final Generation generation = table.generation();

    @AfterEach
    void theHeapIsSound() {
        machine.assertSound();
        machine.close();
    }

    @Test
    void visitsOnlyWhatIsDue() {
        IntStream.range(0, 200).forEach(partition -> table.insert(partition, IntStream.of(1, 2)));
        table.insert(7, IntStream.of(3), ByteBuffer.allocate(8), 100);
        table.deleteRange(9, 1, 1);

        assertThat(visitsAfter(FakeClock.GRACE_SECONDS)).isEmpty();
        assertThat(visitsAfter(1)).containsExactly(PlainTable.key(9));
        assertThat(visitsAfter(100 - FakeClock.GRACE_SECONDS - 2)).isEmpty();
        assertThat(visitsAfter(1)).containsExactly(PlainTable.key(7));
        assertThat(visitsAfter(1_000_000)).isEmpty();
    }

    @Test
    void givesBackEveryByteOfWhatIsDeletedOrExpired() {
        table.insert(0, IntStream.range(0, 2000));
        table.deletePartition(0);
        table.insert(1, IntStream.range(0, 2000));
        table.deleteRange(1, 0, 2000);
        table.insert(2, IntStream.range(0, 2000), ByteBuffer.allocate(8), 5);
        table.deleteRanges(3, IntStream.range(0, 2000).mapToObj(row -> PlainTable.slice(row, row)));

        visitsAfter(FakeClock.GRACE_SECONDS + 5);
        machine.collectGarbage();

        assertThat(generation.partitionCount()).isZero();
        assertThat(generation.sizeBytes()).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void noDeletedRowShowsBetweenTheCommitsOfAVisit(boolean wholePartition) {
        table.insert(0, IntStream.range(0, 2000));
        table.usingTimestamp(100).insert(0, IntStream.of(1000));
        if (wholePartition) {
            table.usingTimestamp(50).deletePartition(0);
        } else {
            table.usingTimestamp(50).deleteRange(0, 0, 2000);
        }
        clock.advance(FakeClock.GRACE_SECONDS + 1);

        SimulatedStore.purge(generation, clock, () -> {
            assertThat(table.select(0)).containsOnlyKeys(1000);
            return true;
        });

        assertThat(clock.takeVisits()).hasSizeGreaterThan(5);
        assertThat(table.select(0)).containsOnlyKeys(1000);
        assertThat(generation.sizeBytes()).isLessThan(256);
    }

    @Test
    void aVisitThatACrashCutsShortIsMadeAgain() {
        table.insert(0, IntStream.range(0, 2000));
        table.deleteRange(0, 0, 2000);
        clock.advance(FakeClock.GRACE_SECONDS + 1);
        AtomicInteger commits = new AtomicInteger();
        SimulatedStore.purge(generation, clock, () -> commits.incrementAndGet() <= 3);

        machine.loseAndRegainPower();
        Generation reopened = machine.store().generations().get(0);
        assertThat(reopened.partitionCount()).isOne();
        SimulatedStore.purge(reopened, clock);

        assertThat(reopened.sizeBytes()).isZero();
    }

    @Test
    void aVisitThatIsCutShortIsMadeAgainIfAWriteHadMovedItsListing() {
        table.insert(0, IntStream.range(0, 2000), ByteBuffer.allocate(8), 5);
        table.usingTimestamp(100).insert(0, IntStream.of(2000));
        clock.advance(5);
        AtomicInteger commits = new AtomicInteger();
        SimulatedStore.purge(generation, clock, () -> {
            if (commits.get() == 0) {
                table.usingTimestamp(50).deletePartition(0);
            }
            return commits.incrementAndGet() <= 1;
        });

        visitsAfter(FakeClock.GRACE_SECONDS + 1);

        assertThat(table.select(0)).containsOnlyKeys(2000);
        assertThat(generation.sizeBytes()).isLessThan(256);
    }

    @Test
    void aTombstoneThatShadowsDataElsewhereStaysAndIsTriedAgainLater() {
        table.deletePartition(0);
        clock.advance(FakeClock.GRACE_SECONDS + 1);
        SimulatedStore.purge(generation, new PurgeRules() {
            @Override
            public long nowSecond() {
                return clock.nowSecond();
            }

            @Override
            public long gcBeforeSecond() {
                return clock.gcBeforeSecond();
            }

            @Override
            public DeletionPurger purgerFor(DecoratedKey key) {
                return (timestamp, second) -> false;
            }
        });
        assertThat(generation.partitionCount()).isOne();

        assertThat(visitsAfter(1)).isEmpty();
        assertThat(visitsAfter(60)).containsExactly(PlainTable.key(0));
        assertThat(generation.partitionCount()).isZero();
    }

    @Test
    void theMinimumDeletionSecondCoversTheTombstoneThatAnExpiredCellBecomes() {
        long written = clock.nowSecond();
        table.insert(0, IntStream.of(1), ByteBuffer.allocate(8), 5);

        visitsAfter(5);

        try (UnfilteredRowIterator rows = table.read(0, Slice.ALL, false)) {
            assertThat(Iterables.getOnlyElement(((Row) rows.next()).cells()).localDeletionTime())
                    .isEqualTo(written);
        }
        assertThat(generation.minDeletionSecond()).isLessThanOrEqualTo(written);
    }

    @Test
    void writingUnderATombstoneTakesNoSpace() {
        table.usingTimestamp(1000).deletePartition(0);
        long sizeBytes = generation.sizeBytes();

        table.usingTimestamp(1);
        IntStream.range(0, 200).forEach(row -> table.insert(0, IntStream.of(row)));

        assertThat(generation.sizeBytes()).isEqualTo(sizeBytes);
    }

    private List<DecoratedKey> visitsAfter(long seconds) {
        clock.advance(seconds);
        SimulatedStore.purge(generation, clock);
        return clock.takeVisits();
    }

    @Test
    void theBacklogCountsWhatIsDueAndNothingElse() {
        IntStream.range(0, 30)
                .forEach(key -> table.insert(key, IntStream.of(0), ByteBuffer.allocate(1), key < 20 ? 10 : 1000));
        table.deletePartition(30);
        IntUnaryOperator backlog = limit -> generation.trees().stream()
                .mapToInt(tree -> tree.countDue(clock, limit))
                .sum();
        assertThat(backlog.applyAsInt(100)).isZero();

        clock.advance(FakeClock.GRACE_SECONDS + 1);
        assertThat(backlog.applyAsInt(100)).isEqualTo(21);
        assertThat(backlog.applyAsInt(1)).isLessThanOrEqualTo(generation.trees().size());
        visitsAfter(0);
        assertThat(backlog.applyAsInt(100)).isZero();
    }
}
