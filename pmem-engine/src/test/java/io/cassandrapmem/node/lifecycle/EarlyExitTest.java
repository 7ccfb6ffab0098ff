package io.cassandrapmem.node.lifecycle;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class EarlyExitTest {
    private static final Duration PATIENCE = Duration.ofMillis(10);

    private final CompletableFuture<Void> shutDown = new CompletableFuture<>();
    private final EarlyExit exit = new EarlyExit(() -> shutDown.complete(null), PATIENCE);

    @Test
    void noFurtherHeapOpensOnceTheExitHasGivenUpWaiting() throws InterruptedException {
        exit.exit();
        assertThat(shutDown).isDone();
        AtomicBoolean hasOpened = new AtomicBoolean();

        Thread startup = start(() -> {
            exit.allowDuring(() -> {});
            hasOpened.set(true);
        });

        while (startup.isAlive() && startup.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
        assertThat(hasOpened).isFalse();
    }

    @Test
    void theExitWaitsBeyondItsBoundForASave() {
        exit.forbidDuring(() -> {
            start(exit::exit);
            Uninterruptibles.sleepUninterruptibly(PATIENCE.multipliedBy(30));
            assertThat(shutDown).isNotDone();
        });

        exit.allow();

        shutDown.join();
    }

    private static Thread start(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
