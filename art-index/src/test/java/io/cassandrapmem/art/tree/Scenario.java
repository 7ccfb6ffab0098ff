package io.cassandrapmem.art.tree;

import static io.cassandrapmem.art.tree.CrashedForest.SHARDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.heap.Witness;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Workloads for the crash tests. Each workload exercises one mechanism of the heap. */
enum Scenario {
    CREATION_AND_SHUTDOWN(Scenario::creationAndShutdown),
    RANDOM_EDITS_IN_FLIGHT(Scenario::randomEditsInFlight),
    NODE_GROWS_AND_SHRINKS(Scenario::nodeGrowsAndShrinks),
    JOURNAL_WRAPS(Scenario::journalWraps),
    PAGES_CHANGE_HANDS(Scenario::pagesChangeHands),
    COMMIT_TOO_LARGE_FOR_THE_JOURNAL(Scenario::commitTooLarge),
    GROWTH(Scenario::growth),
    GROWTH_WITHOUT_A_WITNESS(Scenario::growthWithoutWitness),
    GARBAGE(Scenario::garbage),
    DEFRAGMENTING(Scenario::defragmenting),
    RECOVERY(Scenario::recovery),
    MEDIUM_CHANGES(Scenario::mediumChanges),
    DURABILITY_CHANGES(Scenario::durabilityChanges),
    POWER_LOSS_BETWEEN_VOLATILE_OPENS(Scenario::powerLossBetweenVolatileOpens);

    private final Consumer<CrashedForest> workload;

    Scenario(Consumer<CrashedForest> workload) {
        this.workload = workload;
    }

    /** Runs the workload, and returns the number of crash images that were verified. */
    int run(SimulatedMedium medium, long seed) {
        CrashedForest run = new CrashedForest(medium, seed);
        if (this != CREATION_AND_SHUTDOWN) {
            run.withoutCrashes(run::open);
        }
        workload.accept(run);
        return run.driver.finish();
    }

    private static void creationAndShutdown(CrashedForest run) {
        for (int opens = 0; opens < 2; opens++) {
            run.open();
            run.put(0, "a" + opens, 100);
            run.forest.heap().secure();
            run.put(1, "b" + opens, 100);
            run.forest.heap().close();
        }
    }

    private static void randomEditsInFlight(CrashedForest run) {
        RandomEdits edits = new RandomEdits(run.random, Keys.values()[run.random.nextInt(Keys.values().length)]);
        for (int i = 0; i < (run.isOnFile() ? 200 : 50); i++) {
            int shard = run.random.nextInt(SHARDS);
            Tree tree = run.tree(shard);
            if (run.random.nextInt(10) == 0) {
                assertThatThrownBy(() -> run.submit(shard, (commit, model) -> {
                            edits.edit(commit, tree, model);
                            throw new CancellationException();
                        }))
                        .isInstanceOf(CancellationException.class);
            }
            run.submit(shard, (commit, model) -> {
                for (int left = run.random.nextInt(3); left >= 0; left--) {
                    edits.edit(commit, tree, model);
                }
            });
            if (!run.isOnFile() || run.random.nextInt(3) == 0) {
                run.await(shard);
            }
            if (run.random.nextInt(25) == 0) {
                run.forest.heap().tidy();
            }
        }
    }

    private static void nodeGrowsAndShrinks(CrashedForest run) {
        List<String> keys = new ArrayList<>(
                IntStream.range(0, 256).mapToObj(edge -> "node" + (char) edge).toList());
        Collections.shuffle(keys, run.random);
        // These three keys split a compressed path, end inside the path, and end at the node.
        keys.addAll(2, List.of("not", "n", "node"));
        keys.subList(0, 56).forEach(key -> run.put(0, key, 8));
        keys.subList(0, 56).forEach(key -> run.remove(0, key));
    }

    /**
     * The counting commits free nothing, so the floor moves only because the journal runs out of room. Each record
     * takes one or two cache lines.
     */
    private static void journalWraps(CrashedForest run) {
        run.put(0, "key", 8);
        Runnable count = () -> {
            run.submit(0, (commit, model) -> {
                for (int register = 0; register < 3; register++) {
                    model.registers().set(register, run.random.nextLong() & Commit.MAX_WORD);
                    run.tree(0).setRegister(commit, register, model.registers().get(register));
                }
            });
            run.await(0);
        };
        for (int lap = 0; lap < 2; lap++) {
            run.withoutCrashes(() -> IntStream.range(0, 492).forEach(i -> count.run()));
            IntStream.range(0, 20).forEach(i -> count.run());
            run.put(0, "lap " + lap, 8);
        }
    }

    private static void pagesChangeHands(CrashedForest run) {
        int[] valueBytes = {8, 700, 4000, 60};
        for (int round = 0; round < valueBytes.length; round++) {
            int shard = round % SHARDS;
            for (int i = 0; i < 6; i++) {
                run.put(shard, "key " + i, valueBytes[round]);
            }
            long ownedBytes = run.forest.heap().shard(shard).ownedBytes();
            run.commit(shard, changes -> IntStream.range(0, 6).forEach(i -> changes.remove("key " + i)));
            run.forest.heap().tidy();
            assertThat(run.forest.heap().shard(shard).ownedBytes()).isLessThan(ownedBytes);
        }
    }

    /**
     * Commits more words than half a ring holds, and more bytes than a quarter of the log, into space that was used
     * before.
     */
    private static void commitTooLarge(CrashedForest run) {
        List<String> keys = IntStream.range(0, 2200)
                .mapToObj(i -> "" + (char) (i / 256) + (char) (i % 256))
                .toList();
        run.withoutCrashes(() -> {
            run.commit(0, changes -> keys.forEach(key -> changes.put(key, 4)));
            run.commit(1, changes -> IntStream.range(0, 40).forEach(i -> changes.put("old " + i, 10)));
            run.put(1, "old 3", 10);
            run.drop(1);
            run.collectGarbage(1);
            run.forest.heap().tidy();
        });
        run.driver.crashOneRecoveryIn(0);
        run.commit(0, changes -> keys.forEach(key -> changes.put(key, 5)));
        run.withoutCrashes(() -> run.commit(0, changes -> keys.forEach(changes::remove)));
        run.put(1, "large", 70_000);
    }

    private static void growth(CrashedForest run) {
        int extents = run.medium.extents();
        Shard shard = run.tree(0).shard();
        // Allocating in a commit that is then abandoned makes the heap grow, but keeps the crash images small.
        assertThatThrownBy(() -> shard.commit(Priority.WRITE, commit -> {
                    while (run.medium.extents() < extents + 2) {
                        commit.allocate(Commit.MAX_BLOCK_BYTES);
                    }
                    throw new CancellationException();
                }))
                .isInstanceOf(CancellationException.class);
        run.put(1, "after", 5000);
    }

    private static void growthWithoutWitness(CrashedForest run) {
        run.options(options -> options.witness(Witness.NONE));
        run.withoutCrashes(() -> {
            run.moveTo(run.medium.crash(Fault.KILL, run.random));
            growth(run);
        });
        run.driver.crashOneRecoveryIn(1);
        run.forest.heap().secure();
        run.driver.crashOneRecoveryIn(0);
    }

    private static void garbage(CrashedForest run) {
        run.withoutCrashes(() -> {
            run.commit(0, changes -> changes.putWide("wide", 250));
            run.commit(0, changes -> changes.putWide("narrow", 5));
            run.put(0, "chain", 9000);
        });
        run.remove(0, "wide");
        run.forest.collectGarbage(0);
        run.drop(0);
        run.put(0, "successor", 10);
        run.collectGarbage(0);
    }

    private static void defragmenting(CrashedForest run) {
        run.withoutCrashes(() -> {
            run.commit(0, changes -> IntStream.range(0, 200).forEach(i -> changes.put("key " + i, 600)));
            run.commit(0, changes -> changes.putWide("w".repeat(600), 6));
            run.commit(
                    0,
                    changes ->
                            IntStream.range(0, 200).filter(i -> i % 20 != 0).forEach(i -> changes.remove("key " + i)));
            run.forest.heap().tidy();
        });
        long ownedBytes = run.forest.heap().shard(0).ownedBytes();
        assertThat(run.forest.defragment(0, 1, () -> true)).isTrue();
        assertThat(run.forest.heap().shard(0).ownedBytes()).isLessThan(ownedBytes);
        run.put(1, "reuse", 3000);
    }

    private static void recovery(CrashedForest run) {
        run.withoutCrashes(() -> {
            run.put(0, "a", 8);
            run.tree(1);
            run.forest.heap().close();
            run.open();
        });
        run.driver.crashOneRecoveryIn(1);
        for (int i = 0; i < 2; i++) {
            run.put(i, "b", 300);
        }
        run.driver.crashOneRecoveryIn(0);
    }

    private static void mediumChanges(CrashedForest run) {
        MediumKind other = run.isOnFile() ? MediumKind.DAX : MediumKind.FILE;
        for (MediumKind next : List.of(other, run.medium.kind())) {
            run.withoutCrashes(() -> {
                run.put(0, "to " + next, 200);
                run.put(1, "to " + next, 200);
            });
            run.moveTo(run.medium.crash(Fault.DROP, run.random).copyTo(next));
        }
    }

    private static void durabilityChanges(CrashedForest run) {
        int opens = 0;
        run.driver.allowRefusalAfterPowerLoss(true);
        for (boolean killed : new boolean[] {true, false}) {
            for (Durability durability : List.of(Durability.PROCESS, Durability.PROCESS, Durability.POWER)) {
                long logBytes = (32 + ++opens) << 10;
                run.options(options -> options.durability(durability).logBytes(logBytes));
                if (!killed) {
                    run.forest.heap().close();
                }
                run.moveTo(run.medium.crash(Fault.KILL, run.random));
                run.driver.allowRefusalAfterPowerLoss(durability == Durability.PROCESS);
                run.put(opens % SHARDS, "open " + opens, 50);
                run.driver.finish();
                run.driver.allowRefusalAfterPowerLoss(true);
            }
        }
    }

    /**
     * The rings are unused while the heap is open with {@code POWER}, so only the sync in recovery can have made their
     * floors as durable as their marks.
     */
    private static void powerLossBetweenVolatileOpens(CrashedForest run) {
        run.driver.allowRefusalAfterPowerLoss(true);
        run.options(options -> options.durability(Durability.PROCESS));
        run.moveTo(run.medium.crash(Fault.KILL, run.random));
        run.put(0, "volatile", 50);
        run.options(options -> options.durability(Durability.POWER));
        run.moveTo(run.medium.crash(Fault.KILL, run.random));
        run.options(options -> options.durability(Durability.PROCESS));
        run.moveTo(run.medium.crash(Fault.DROP, run.random));
    }
}
