package io.cassandrapmem.node.maintenance;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.junit.jupiter.api.Test;

class WorkerTest {
    @Test
    void anErrorInARoundDoesNotEndTheThread() throws InterruptedException {
        DatabaseDescriptor.clientInitialization(false);
        CountDownLatch rounds = new CountDownLatch(3);
        Worker worker = new Worker("Test", TimeUnit.MILLISECONDS.toNanos(1), () -> 1, () -> {
            rounds.countDown();
            if (rounds.getCount() > 0) {
                throw new LinkageError("thrown by the test");
            }
            return false;
        });

        worker.start();

        assertThat(rounds.await(20, TimeUnit.SECONDS)).isTrue();
        worker.stop();
    }
}
