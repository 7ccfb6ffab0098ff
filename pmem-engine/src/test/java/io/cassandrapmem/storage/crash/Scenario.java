package io.cassandrapmem.storage.crash;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.storage.model.Documents;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.LargeCollections;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The workloads that the crash tests run. A scenario that aims at a particular condition, such as the growth of the
 * heap, asserts where it can that the condition occurred.
 */
enum Scenario {
    /** Three tables and every kind of step, with a crash at every point from the creation of the heap onwards. */
    EVERY_STEP {
        @Override
        void play(Workload run) {
            run.open();
            for (int tables = 0; tables < 3; tables++) {
                run.create(new SmallUpdates(run.random, run.clock));
            }
            for (int step = 0; step < 60; step++) {
                run.randomStep();
            }
        }
    },

    /**
     * Random schemas and large updates, whose purge and garbage collection take many commits. Each image is expensive
     * to check, so only a sample of the points is crashed.
     */
    ANY_SCHEMA {
        @Override
        void play(Workload run) {
            run.driver.crashOneIn(run.medium().kind() == MediumKind.FILE ? 8 : 150);
            run.driver.crashOneRecoveryIn(0);
            run.open();
            run.create(Source.varied(run.random, run.clock));
            run.create(Source.varied(run.random, run.clock));
            for (int step = 0; step < 60; step++) {
                run.randomStep();
            }
        }
    },

    /** One wide partition has ranges deleted, is moved by defragmentation, is purged, and is truncated. */
    LIFE_OF_A_WIDE_PARTITION {
        @Override
        void play(Workload run) {
            run.open();
            SmallUpdates updates = new SmallUpdates(run.random, run.clock);
            Workload.Table table = run.create(updates);
            table.write(updates.rows(18, 3900));
            table.write(updates.deleteRows(1, 6));
            table.write(updates.deleteRows(9, 14));
            assertThat(run.defragment()).isTrue();
            table.alter();
            run.passTimeAndPurge(2 * FakeClock.GRACE_SECONDS);
            table.write(updates.deleteRows(0, 17));
            table.write(updates.rows(3, 3900));
            table.truncate();
            run.collectGarbage();
        }
    },

    /** Rows of a flat table, in a packed and then in a wide partition, are merged as bytes on the short path. */
    SHORT_PATH {
        @Override
        void play(Workload run) {
            run.driver.crashOneIn(0);
            run.open();
            SmallUpdates updates = SmallUpdates.flat(run.random, run.clock);
            Workload.Table table = run.create(updates);
            for (int valueBytes : new int[] {20, 3000}) {
                table.write(updates.rows(4, valueBytes));
                run.driver.crashOneIn(1);
                for (int group = 0; group < 2; group++) {
                    table.writeOnShortPath(List.of(updates.rows(1, 10), updates.rows(2, 30), updates.rows(1, 20)));
                }
            }
        }
    },

    /** Large rows gain deltas, and are rewritten without them by a write and by the purge. */
    DELTAS {
        @Override
        void play(Workload run) {
            run.openWithoutCrashes();
            LargeCollections updates = new LargeCollections(run.random, run.clock);
            Workload.Table table = run.create(Source.of(updates));
            table.write(updates.fill(0, LargeCollections.ELEMENTS));
            run.clock.advance(1);
            run.driver.crashOneIn(1);
            table.writeOnShortPath(List.of(updates.put(0, 1, 3), updates.remove(0, 2)));
            run.passTimeAndPurge(5);
            table.writeOnShortPath(List.of(updates.remove(0, 3)));
            table.write(updates.fill(0, 50));
        }
    },

    /** Runs grow at both ends and in the middle, are split, shrink, and are joined. */
    RUNS {
        @Override
        void play(Workload run) {
            run.openWithoutCrashes();
            PlainUpdates updates = new PlainUpdates(run.clock);
            Workload.Table table = run.create(updates);
            table.write(updates.insert(0, IntStream.range(10, 70).map(row -> 2 * row), run.random, 150));
            run.driver.crashOneIn(1);
            for (int row : new int[] {200, 201, 1, 0, 41, 43, 45, 47}) {
                table.writeOnShortPath(List.of(updates.insert(0, IntStream.of(row), run.random, 150)));
            }
            table.write(updates.delete(0, 22, 38));
            table.write(updates.delete(0, 62, 112));
        }
    },

    /** A dictionary is trained and used, replaced by another while writes go on, and given up. */
    DICTIONARIES {
        @Override
        void play(Workload run) {
            run.openWithoutCrashes();
            PlainUpdates updates = new PlainUpdates(run.clock);
            Workload.Table table = run.create(updates);
            for (int partition = 0; partition < 8; partition++) {
                table.write(updates.insert(
                        partition, IntStream.range(0, partition < 2 ? 100 : 3), () -> Documents.order(run.random)));
            }
            int oneIn = run.medium().kind() == MediumKind.FILE ? 1 : 12;
            run.driver.crashOneIn(oneIn);
            assertThat(table.review()).isTrue();
            table.recompress();
            assertThat(table.generation().sizeBytes())
                    .isLessThan(table.generation().rawBytes() / 2);

            table.write(updates.delete(0, 0, 99));
            table.write(updates.delete(1, 10, 99));
            run.driver.crashOneIn(0);
            run.passTimeAndPurge(1);
            run.driver.crashOneIn(1);
            table.switchTo(Documents.anyDictionary(run.random));
            table.write(updates.insert(3, IntStream.of(1), () -> Documents.order(run.random)));
            run.driver.crashOneIn(oneIn);
            table.recompress();
            table.switchTo(null);
            table.recompress();
            assertThat(table.generation().compression().dictionaryCount()).isZero();
            run.collectGarbage();
        }
    },

    /** One base row gains records for its views, which are then removed in several commits. */
    VIEW_RECORDS {
        @Override
        void play(Workload run) {
            run.openWithoutCrashes();
            SmallUpdates updates = new SmallUpdates(run.random, run.clock);
            Workload.Table table = run.create(updates);
            int records = 140;
            for (int number = 0; number <= records; number++) {
                run.driver.crashOneIn(number < 4 ? 1 : 0);
                table.writeWithViewRecord(updates.rows(1, 10), number);
            }
            run.driver.crashOneIn(run.medium().kind() == MediumKind.FILE ? 1 : 4);
            table.removeViewRecordsBefore(records);
        }
    },

    /** The heap gains a segment in the middle of a commit. */
    GROWTH {
        @Override
        void play(Workload run) {
            run.driver.crashOneIn(0);
            run.open();
            SmallUpdates updates = new SmallUpdates(run.random, run.clock);
            Workload.Table table = run.create(updates);
            run.driver.crashOneRecoveryIn(0);
            run.driver.crashOneIn(1);
            table.write(updates.rows(1, 2 << 20));
            assertThat(run.medium().extents()).isEqualTo(2);
        }
    },

    /** Overwrites wrap around the journal several times without a restart, and reuse blocks that earlier ones freed. */
    JOURNAL_WRAPS {
        @Override
        void play(Workload run) {
            run.driver.crashOneIn(run.medium().kind() == MediumKind.FILE ? 1 : 8);
            run.driver.crashOneRecoveryIn(0);
            run.open();
            SmallUpdates updates = new SmallUpdates(run.random, run.clock);
            Workload.Table table = run.create(updates);
            for (int write = 0; write < 40; write++) {
                table.write(updates.rows(1 + write % 3, 3000));
            }
        }
    },

    /** Every recovery is itself crashed at every point. */
    RECOVERY {
        @Override
        void play(Workload run) {
            run.driver.crashOneIn(0);
            run.open();
            SmallUpdates updates = new SmallUpdates(run.random, run.clock);
            Workload.Table table = run.create(updates);
            table.write(updates.rows(2, 100));
            run.restart();
            run.driver.crashOneIn(1);
            run.driver.crashOneRecoveryIn(1);
            table.write(updates.update());
            run.driver.crashOneRecoveryIn(4);
            table.truncate();
        }
    },

    /**
     * An update whose changed words do not fit in one record of a ring, and whose new blocks do not fit in one record
     * of the log.
     */
    UPDATE_TOO_LARGE_FOR_A_RECORD {
        @Override
        void play(Workload run) {
            run.openWithoutCrashes();
            SmallUpdates updates = new SmallUpdates(run.random, run.clock);
            Workload.Table table = run.create(updates);
            table.write(updates.rows(17, 1 << 20));
            int[] crashes = {0};
            run.medium().observe(new SimulatedMedium.Observer() {
                @Override
                public void crashPoint(boolean before) {
                    if (!before && isStepOfLargeCommit()) {
                        crashes[0]++;
                        run.driver.crash(Fault.DROP);
                    }
                }
            });
            table.write(updates.rows(17, 1 << 20));
            assertThat(crashes[0]).isGreaterThanOrEqualTo(3);
        }

        /**
         * Returns whether the current crash point is specific to a large commit, judging by the names of the methods on
         * the stack. Excludes the flushes of the commit's blocks and words: there are thousands, and they are the same
         * as in any other commit.
         */
        private boolean isStepOfLargeCommit() {
            List<String> methods = StackWalker.getInstance()
                    .walk(frames ->
                            frames.map(StackWalker.StackFrame::getMethodName).toList());
            return methods.contains("recordOf")
                    || methods.contains("lead")
                    || (methods.contains("appendLarge")
                            && !methods.contains("flushBlocks")
                            && !methods.contains("moveFloor"));
        }
    };

    abstract void play(Workload run);

    /** Returns the number of images that were verified. */
    int run(SimulatedMedium blank, long seed) {
        Workload run = new Workload(blank, seed);
        play(run);
        return run.driver.finish();
    }
}
