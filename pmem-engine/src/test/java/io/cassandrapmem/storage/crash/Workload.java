package io.cassandrapmem.storage.crash;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Longs;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.sim.CrashDriver;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.History;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.Documents;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.Lens;
import io.cassandrapmem.storage.model.MarkerIndex;
import io.cassandrapmem.storage.model.SimulatedStore;
import io.cassandrapmem.storage.model.StockTable;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.store.CommitBatch;
import io.cassandrapmem.storage.store.CommitQueue;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.GenerationIndexes;
import io.cassandrapmem.storage.store.Store;
import io.cassandrapmem.storage.store.Training;
import io.cassandrapmem.storage.store.ViewLog;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.schema.TableMetadata;

/**
 * Runs writes, maintenance and restarts on a simulated medium, while a {@link CrashDriver} takes and checks crash
 * images of the medium. A step throws {@link AssertionError} if an image is wrong. Not thread-safe.
 */
final class Workload {
    final Random random;
    final FakeClock clock = new FakeClock();
    final CrashDriver<TableState> driver;

    private final History<TableState> history = new History<>();
    private final List<Table> tables = new ArrayList<>();
    private SimulatedMedium medium;
    private Store store;

    Workload(SimulatedMedium blank, long seed) {
        RandomRows.initializeCassandra();
        medium = blank;
        random = new Random(new SplittableRandom(seed).nextLong());
        driver = new CrashDriver<>(seed, history, image -> new CrashedStore(image, clock));
    }

    /** Creates the heap if the medium is blank, and otherwise recovers it. */
    void open() {
        driver.attach(medium);
        store = Store.open(Heap.open(medium, medium.options()), occupied -> {});
        tables.forEach(Table::reopen);
    }

    /** Like {@link #open}, but nothing crashes until the scenario asks the driver for crashes. */
    void openWithoutCrashes() {
        driver.crashOneIn(0);
        driver.crashOneRecoveryIn(0);
        open();
    }

    SimulatedMedium medium() {
        return medium;
    }

    Table create(Source source) {
        Table table = new Table(source);
        tables.add(table);
        return table;
    }

    void randomStep() {
        Table table = tables.get(random.nextInt(tables.size()));
        switch (random.nextInt(43)) {
            case 0 -> table.truncate();
            case 1, 2 -> table.alter();
            case 3, 4, 5 -> passTimeAndPurge(1 + random.nextInt(FakeClock.GRACE_SECONDS));
            case 6 -> collectGarbage();
            case 7 -> defragment();
            case 8 -> restart();
            case 9 -> table.rebuildIndex();
            case 10, 11, 12, 13 -> store.heap().tidy();
            case 14 -> table.switchTo(Documents.anyDictionary(random));
            case 15, 16 -> table.recompress();
            default -> table.write(table.source.update());
        }
    }

    /** Advances the clock, which may change what a replica returns, and then purges, which must not change it. */
    void passTimeAndPurge(long seconds) {
        clock.advance(seconds);
        tables.forEach(table -> table.change(() -> {}));
        tables.forEach(table -> SimulatedStore.purge(table.generation, clock));
    }

    void collectGarbage() {
        SimulatedStore.collectGarbage(store);
    }

    /** Returns whether any page was worth emptying. */
    boolean defragment() {
        boolean walked = false;
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            walked |= store.forest().defragment(shard, 1, () -> true);
        }
        return walked;
    }

    void restart() {
        if (random.nextInt(3) == 0) {
            store.heap().close();
        }
        medium = medium.crash(random.nextBoolean() ? Fault.KILL : Fault.TEAR, random);
        open();
    }

    /** A table's generation, and a {@link StockTable} that gets the same updates and so gives the expected content. */
    final class Table {
        private final Source source;
        private Generation generation;
        private StockTable stock;

        private Table(Source source) {
            this.source = source;
            begin();
        }

        void write(PartitionUpdate update) {
            write(update, state -> state, () -> generation.put(update));
        }

        /**
         * Writes updates as the short path does: at once if that is possible, and otherwise as one group of a queue.
         */
        void writeOnShortPath(List<PartitionUpdate> updates) {
            CommitQueue queue = new CommitQueue(Runnable::run);
            long lane = generation.number();
            List<Boolean> outcomes = new ArrayList<>();
            for (PartitionUpdate update : updates) {
                propose(update, state -> state);
                if (generation.store().heap().commitsAtOnce()) {
                    assertThat(generation.tryPut(update)).isTrue();
                    history.acknowledge(lane);
                } else {
                    // The group shares one sync, so its first outcome acknowledges all of it.
                    queue.offer(generation, update, isApplied -> {
                        outcomes.add(isApplied);
                        history.acknowledge(lane);
                        driver.crash(Fault.DROP);
                    });
                }
            }
            queue.wake();
            assertThat(outcomes).doesNotContain(false);
        }

        /**
         * Writes an update together with a view record whose content is its own number. Afterwards, do not alter the
         * table or advance the clock: {@link #change} rebuilds the expected state without the record's number.
         */
        void writeWithViewRecord(PartitionUpdate update, long number) {
            write(
                    update,
                    state -> state.withLastViewRecord(number),
                    () -> generation.put(update, new ViewLog.NewRecord(number, Longs.toByteArray(number))));
        }

        void removeViewRecordsBefore(long number) {
            generation.viewLog().removeBefore(number);
        }

        private void write(PartitionUpdate update, UnaryOperator<TableState> alongside, Runnable put) {
            propose(update, alongside);
            put.run();
            history.acknowledge(generation.number());
        }

        private void propose(PartitionUpdate update, UnaryOperator<TableState> alongside) {
            long lane = generation.number();
            if (history.newest(lane) == null) {
                history.propose(lane, TableState.empty(source.table()));
            }
            stock.put(update);
            history.propose(lane, alongside.apply(with(history.newest(lane), update.partitionKey())));
        }

        void alter() {
            source.alter();
            change(generation::schemaChanged);
        }

        /** Lets a training choose the dictionary, and returns whether that has changed the dictionary. */
        boolean review() {
            return generation.compression().review(Training.of(generation, random)::choose);
        }

        void switchTo(CompressionDictionary dictionary) {
            generation.compression().switchTo(dictionary);
        }

        void recompress() {
            SimulatedStore.recompress(generation);
        }

        Generation generation() {
            return generation;
        }

        void rebuildIndex() {
            GenerationIndexes indexes = generation.indexes();
            if (stock.keys().isEmpty()) {
                MarkerIndex.attach(generation);
                return;
            }
            long slot = indexes.beginBuild(new MarkerIndex(generation));
            try (CommitBatch batch = new CommitBatch(generation)) {
                generation.scan(KeyRange.ALL).forEachRemaining(partition -> batch.backfill(partition, slot));
            }
            indexes.finishBuild(MarkerIndex.DEFINITION, slot).ifPresent(indexes::drop);
        }

        void truncate() {
            history.propose(generation.number(), null);
            generation.retire();
            history.acknowledge(generation.number());
            generation.discard();
            begin();
        }

        /**
         * Runs a step that may change what a read of any partition returns, and recomputes the whole expected state.
         */
        private void change(Runnable step) {
            if (!stock.keys().isEmpty()) {
                TableState state = TableState.empty(source.table());
                for (DecoratedKey key : stock.keys()) {
                    state = with(state, key);
                }
                history.propose(generation.number(), state);
            }
            step.run();
            history.acknowledge(generation.number());
        }

        private TableState with(TableState state, DecoratedKey key) {
            TableMetadata table = source.table();
            return state.with(
                    key,
                    Lens.replica(clock)
                            .digest(stock.partition(table, key)
                                    .unfilteredIterator(ColumnFilter.all(table), Slices.ALL, false)));
        }

        private void begin() {
            generation = store.newGeneration(source::table);
            stock = new StockTable();
        }

        private void reopen() {
            long number = generation.number();
            generation = store.generations().stream()
                    .filter(recovered -> recovered.number() == number)
                    .findAny()
                    .orElseGet(() -> store.newGeneration(source::table));
            generation.useSchema(source::table);
            MarkerIndex.attach(generation);
        }
    }
}
