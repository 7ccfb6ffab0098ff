package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Stops a node while it opens two heaps that have {@code save_on_drain}, and then reboots its host, for which deleting
 * the heaps stands in. The node opens {@link #FIRST} before {@link #SECOND}. The node is stopped between tests.
 */
class StopDuringStartTest {
    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static final Path FIRST = NODE.scratch().resolve("first");
    private static final Path SECOND = NODE.scratch().resolve("second");
    private static final Path RECORDS = NODE.data().resolve("pmem-heaps");
    private static final Path SAVED = RECORDS.resolve("second.saved");

    private static FileFaults faults;
    private static List<SampleTable> tables;

    @BeforeAll
    static void loadAndStop() {
        faults = new FileFaults(NODE, SECOND, RECORDS.resolve("second.witness"), SAVED);
        NODE.start(faults.options(
                "--set", "memtable={configurations: {%s, %s}}".formatted(configuration(FIRST), configuration(SECOND))));
        NODE.cql().createKeyspace(SampleTable.KEYSPACE);
        tables = List.of(new SampleTable(NODE, "one", "first"), new SampleTable(NODE, "two", "second"));
        tables.forEach(SampleTable::load);
        NODE.stop();
    }

    @Test
    void aStopDuringTheRestoreOfOneHeapSavesTheHeapThatHasOpened() {
        reboot();

        CompletableFuture<Script> start = terminateAtStallOf("segment-");

        assertThat(start.join().succeeded()).isFalse();
        faults.lift();
        assertRowsSurviveAReboot();
    }

    @Test
    void aStopWaitsForAHeapThatIsOpeningAndSavesIt() {
        CompletableFuture<Script> start = terminateAtStallOf("second.witness");

        await().atMost(Duration.ofMinutes(1)).until(() -> NODE.log().contains("The node stops once"));
        faults.lift();

        assertThat(start.join().succeeded()).isFalse();
        assertRowsSurviveAReboot();
    }

    @Test
    void aStartThatOneHeapRefusesSavesTheHeapThatHasOpened() throws IOException {
        reboot();
        Path aside = Files.move(SAVED, NODE.scratch().resolve("aside"));

        assertThat(NODE.refusedStart()).contains(SECOND + " is missing");

        Files.move(aside, SAVED);
        assertRowsSurviveAReboot();
    }

    @Test
    void aHeapWhoseOpeningFailsAfterItHasOutdatedItsCopyIsSavedAgain() {
        faults.arm(FileFaults.Kind.UNDELETABLE, 0, false);

        assertThat(NODE.tryStart().output()).contains("did not start", "Cannot delete the copy");

        assertThat(faults.hit()).contains(SAVED.toString());
        faults.lift();
        assertRowsSurviveAReboot();
    }

    @Test
    void aHeapThatIsRefusedAsDamagedKeepsItsOlderCopy() throws IOException {
        Path witness = RECORDS.resolve("second.witness");
        String testimony = Files.readString(witness);
        // Only the catalogue holds the names of the columns.
        Folders.damage(SECOND.resolve("segment-0000"), "colour");

        assertThat(NODE.refusedStart()).contains("Damage in " + SECOND);

        // With its own witness, the older copy opens, and so shows that it is whole.
        Files.writeString(witness, testimony);
        assertRowsSurviveAReboot();
    }

    /** Starts the node, and sends SIGTERM once the first write for the second heap has stalled. */
    private static CompletableFuture<Script> terminateAtStallOf(String file) {
        faults.arm(FileFaults.Kind.STALL, 0, true);
        CompletableFuture<Script> start = CompletableFuture.supplyAsync(NODE::tryStart);
        await().atMost(Duration.ofMinutes(2)).until(() -> faults.hit().contains(file));
        assertThat(RECORDS.resolve("first.saved")).doesNotExist();
        ProcessHandle.of(NODE.pid()).orElseThrow().destroy();
        return start;
    }

    private static void assertRowsSurviveAReboot() {
        reboot();
        NODE.start();
        tables.forEach(SampleTable::assertIntact);
        NODE.stop();
    }

    private static void reboot() {
        Folders.delete(FIRST);
        Folders.delete(SECOND);
    }

    private static String configuration(Path heap) {
        return """
                %s: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                    {directory: %s, size: 32MiB, durability: process, save_on_drain: true}}""".formatted(heap.getFileName(), heap);
    }
}
