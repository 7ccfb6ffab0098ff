package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.DoubleConsumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** One thread writes several logs' worth of values, while the test decides how the first checkpoint advances. */
@Timeout(60)
class SlowCheckpointTest {
    private static final int LOG_BYTES = 1 << 20;
    private static final byte[] VALUE = new byte[1000];
    private static final int WRITES = 3 * LOG_BYTES / VALUE.length;

    private final SimulatedMedium medium = new SimulatedMedium(MediumKind.FILE);
    private final CompletableFuture<DoubleConsumer> begun = new CompletableFuture<>();
    private final CompletableFuture<Void> end = new CompletableFuture<>();
    private final AtomicInteger written = new AtomicInteger();
    private final FutureTask<Void> writing = new FutureTask<>(this::write, null);
    private final Thread writer = new Thread(writing);

    private Heap heap;
    private DoubleConsumer progress;

    @BeforeEach
    void writeUntilACheckpointBegins() throws Exception {
        heap = Heap.open(
                medium,
                new HeapOptions(HeapOptions.MIN_SIZE_BYTES)
                        .shards(2)
                        .logBytes(LOG_BYTES)
                        .witness(medium.witness()));
        medium.duringSyncInPieces(report -> {
            begun.complete(report);
            end.join();
        });
        writer.start();
        progress = begun.get();
    }

    @AfterEach
    void close() throws InterruptedException {
        end.complete(null);
        writer.join();
        heap.close();
    }

    @Test
    void writesGoOnWithEachStepOfTheCheckpointAndSurviveACrashBeforeItsEnd() throws Exception {
        for (double done = 0.25; done <= 1; done += 0.25) {
            awaitPacedWriter();
            int before = written.get();
            progress.accept(done);
            while (written.get() < before + 20) {
                Thread.sleep(1);
            }
        }

        int acknowledged = written.get();
        SimulatedMedium image = medium.crash(Fault.DROP, new Random(0));
        Tree recovered = new Forest(Heap.open(image, image.options())).find(0, "tree");
        for (int number = 0; number < acknowledged; number++) {
            assertThat(recovered.get(key(number))).isEqualTo(VALUE);
        }
        end.complete(null);
        writing.get();
        assertThat(written).hasValue(WRITES);
    }

    @Test
    void aFailedCheckpointFailsTheWriteThatWaitsForIt() throws InterruptedException {
        awaitPacedWriter();

        medium.failSyncs(true);
        end.complete(null);

        assertThatThrownBy(writing::get).hasCauseInstanceOf(HeapException.class);
        assertThat(heap.takesWrites()).isFalse();
    }

    private void write() {
        Tree tree = new Forest(heap).open(0, "tree", Priority.WRITE);
        while (written.get() < WRITES) {
            tree.put(key(written.get()), VALUE);
            // The log is over half full by now, and must not fill before the checkpoint's thread runs.
            if (written.incrementAndGet() > LOG_BYTES / 2 / VALUE.length) {
                begun.join();
            }
        }
    }

    private void awaitPacedWriter() throws InterruptedException {
        while (writer.getState() != Thread.State.WAITING
                || Arrays.stream(writer.getStackTrace())
                        .noneMatch(frame -> frame.getMethodName().equals("awaitTurn"))) {
            Thread.sleep(1);
        }
    }

    private static byte[] key(int number) {
        return Bytes.of("key " + number);
    }
}
