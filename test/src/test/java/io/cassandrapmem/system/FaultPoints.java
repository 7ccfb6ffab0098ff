package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.DriverException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.PrimitiveIterator;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * Runs one job of a node repeatedly, and fails a different file operation of the job each time. After each fault, and
 * without a restart, the job must have finished or reported its failure, the table must equal its model, and no file or
 * block may have leaked.
 *
 * <p>Not thread-safe. Only {@link Job#run} is called on another thread than the test's.
 */
final class FaultPoints {
    private static final boolean EXHAUSTIVE = Boolean.getBoolean("soak");
    private static final int SAMPLED_POINTS = 2;
    private static final Duration RECOVERY = Duration.ofSeconds(30);
    /** An upper bound on the space that the catalogue and the trees' directories take. */
    private static final int OVERHEAD_BYTES = 64 << 10;

    private final long seed = Long.getLong("seed", 11);
    private final Random random = new Random(seed);
    private final Node node;
    private final Jmx jmx;
    private final FileFaults faults;
    private int total;

    /** One job, on one table. */
    interface Job {
        /** Brings the table into the state in which the job has work to do. No fault is armed. */
        void prepare();

        /** Starts the job. Throws if the node reports a failure to the caller. */
        void run();

        /** Whether the job has finished. Override this if work continues in the background after {@link #run}. */
        default boolean isDone() {
            return true;
        }

        /**
         * Compares the table with the model, after the fault has been lifted and all jobs have ended.
         *
         * @param acknowledged true if {@link #run} returned without an exception
         */
        void check(boolean acknowledged);
    }

    private interface Round {
        /** Runs the job with one fault. Returns how many of the job's operations could have failed with that error. */
        int run(FileFaults.Kind kind, int spared, boolean lasts);
    }

    FaultPoints(Node node, Jmx jmx, FileFaults faults) {
        this.node = node;
        this.jmx = jmx;
        this.faults = faults;
    }

    int total() {
        return total;
    }

    /** In a soak, fails every operation with each error that it can return. Otherwise fails a seeded random sample. */
    void failEach(String name, Job job) {
        failEach(name, (kind, spared, lasts) -> runOnce(job, kind, spared, lasts));
        assertNoDescriptorLeaked();
    }

    /**
     * Like {@link #failEach(String, Job)}, for work that a drained node completes within one call.
     *
     * @param check receives true if the call succeeded
     */
    void failEachAfterDrain(String name, Runnable prepare, Runnable run, Consumer<Boolean> check) {
        failEach(name, (kind, spared, lasts) -> {
            prepare.run();
            faults.arm(kind, spared, lasts);
            boolean acknowledged = isAcknowledged(run);
            faults.lift();
            check.accept(acknowledged);
            return faults.seen();
        });
    }

    private void failEach(String name, Round round) {
        int before = total;
        for (FileFaults.Kind kind : FileFaults.Kind.ERRORS) {
            int operations = round.run(kind, Integer.MAX_VALUE, false);
            assertThat(operations)
                    .as("the operations of %s that can fail with %s", name, kind)
                    .isPositive();
            // The number of operations varies a little, so an exhaustive run continues until a fault is not reached.
            IntStream points = EXHAUSTIVE
                    ? IntStream.iterate(0, spared -> spared < operations || faults.hasHit(), spared -> spared + 1)
                    : random.ints(SAMPLED_POINTS, 0, operations);
            for (PrimitiveIterator.OfInt next = points.iterator(); next.hasNext(); ) {
                int spared = next.nextInt();
                boolean lasts = random.nextBoolean();
                try {
                    round.run(kind, spared, lasts);
                } catch (RuntimeException | AssertionError e) {
                    throw new AssertionError(
                            "%s, seed %d: %s at operation %d (%s), %s: %s"
                                    .formatted(
                                            name,
                                            seed,
                                            kind,
                                            spared,
                                            faults.hit(),
                                            lasts ? "lasting" : "once",
                                            e.getMessage()),
                            e);
                }
                total += faults.hasHit() ? 1 : 0;
            }
        }
        assertThat(total).isGreaterThan(before);
        System.out.println("Fault points of " + name + ": " + (total - before));
    }

    private int runOnce(Job job, FileFaults.Kind kind, int spared, boolean lasts) {
        job.prepare();
        eventually(this::assertAtRest);
        faults.arm(kind, spared, lasts);
        CompletableFuture<Boolean> acknowledged = CompletableFuture.supplyAsync(() -> isAcknowledged(job::run));
        try {
            // While the fault is armed, the job must finish, or report its failure either to its caller or in the
            // node's list of failed jobs.
            eventually(() -> {
                if (!faults.hasHit() || jmx.failedJobs().isEmpty()) {
                    assertThat(acknowledged).isDone();
                    assertThat(acknowledged.join() ? job.isDone() : faults.hasHit())
                            .as("it is done, or was refused for the fault")
                            .isTrue();
                    assertAtRest();
                }
            });
        } finally {
            faults.lift();
        }
        boolean wasAcknowledged = acknowledged.join();
        eventually(() -> {
            assertThat(!wasAcknowledged || job.isDone()).as("it is done").isTrue();
            assertAtRest();
        });
        job.check(wasAcknowledged);
        return faults.seen();
    }

    private static boolean isAcknowledged(Runnable call) {
        try {
            call.run();
            return true;
        } catch (Jmx.Failure | DriverException refused) {
            System.out.println("Refused: " + refused.getMessage());
            return false;
        }
    }

    /** Asserts that no job is left, that the node still serves clients, and that no file or block has leaked. */
    private void assertAtRest() {
        assertThat(jmx.jobs()).isEmpty();
        assertThat(jmx.servesClients())
                .as("no failure policy has stopped the node")
                .isTrue();
        List<Map<String, Object>> tables = jmx.tables();
        List<String> files = Folders.pathsUnder(node.data()).stream()
                .map(file -> node.data().relativize(file).toString())
                .filter(file -> !file.startsWith("system"))
                .toList();
        assertThat(files).noneMatch(file -> file.matches(".*(pmem-draft.*|\\.new|\\.tmp|\\.log)"));
        assertThat(files.stream().filter(file -> file.matches(".*/nb-\\d+-big-.*")))
                .as("the files of SSTables")
                .allMatch(file -> files.contains(file.replaceFirst("-big-.*", "-big-Data.db")));
        assertThat(files.stream().filter(file -> file.matches(".*/snapshots/[^/]*")))
                .as("the snapshots")
                .allMatch(snapshot ->
                        files.contains(snapshot + "/manifest.json") && files.contains(snapshot + "/schema.cql"));
        for (Map<String, Object> table : tables) {
            String data = table.get("keyspace_name") + "/" + table.get("table_name") + "-[^/]*/[^/]*-Data.db";
            assertThat(files).filteredOn(file -> file.matches(data)).hasSize((Integer) table.get("sstables"));
        }
        Map<String, Object> heap = jmx.heap("pmem");
        assertThat((Long) heap.get("used_bytes")
                        - tables.stream()
                                .mapToLong(table -> (Long) table.get("used_bytes"))
                                .sum())
                .as("the space that belongs to no table")
                .isLessThan(OVERHEAD_BYTES);
    }

    private void assertNoDescriptorLeaked() {
        eventually(() -> {
            jmx.collectGarbage();
            assertThat(node.openFiles())
                    .filteredOn(file -> file.startsWith(node.data().toString()))
                    .noneMatch(file -> file.endsWith("(deleted)"));
        });
    }

    static void eventually(Runnable assertions) {
        await().atMost(RECOVERY)
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(15))
                .pollInSameThread()
                .untilAsserted(assertions::run);
    }
}
