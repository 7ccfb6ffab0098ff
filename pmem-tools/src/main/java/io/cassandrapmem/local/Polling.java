package io.cassandrapmem.local;

import com.google.common.util.concurrent.Uninterruptibles;
import java.io.IOException;
import java.time.Duration;

/** Waits for a change in another process by polling. */
final class Polling {
    private static final Duration INTERVAL = Duration.ofMillis(50);

    interface Condition {
        boolean holds() throws IOException;
    }

    private Polling() {}

    /** Returns whether the condition came to hold in time. */
    static boolean until(Duration timeout, Condition condition) throws IOException {
        long deadlineNanos = System.nanoTime() + timeout.toNanos();
        while (!condition.holds()) {
            if (System.nanoTime() - deadlineNanos > 0) {
                return false;
            }
            Uninterruptibles.sleepUninterruptibly(INTERVAL);
        }
        return true;
    }
}
