package io.cassandrapmem.art.heap;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class BackgroundTaskTest {
    /** An executor cancels a periodic task that throws. */
    @Test
    void anErrorDoesNotReachTheExecutor() {
        AtomicInteger runs = new AtomicInteger();
        BackgroundTask chore = new BackgroundTask("test", Runnable::run, () -> {
            runs.incrementAndGet();
            throw new StackOverflowError("thrown by the test");
        });
        chore.request();
        chore.request();
        assertThat(runs).hasValue(2);
    }
}
