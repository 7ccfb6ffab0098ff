package io.cassandrapmem.art.heap;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class BackgroundTaskTest {
    /** An error must not escape, because a scheduled executor cancels a periodic task that throws. */
    @Test
    void anErrorDoesNotReachTheExecutor() {
        AtomicInteger runs = new AtomicInteger();
        BackgroundTask task = new BackgroundTask("test", Runnable::run, () -> {
            runs.incrementAndGet();
            throw new StackOverflowError("thrown by the test");
        });
        task.request();
        task.request();
        assertThat(runs).hasValue(2);
    }
}
