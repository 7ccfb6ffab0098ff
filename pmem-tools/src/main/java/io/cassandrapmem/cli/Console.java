package io.cassandrapmem.cli;

import java.io.PrintStream;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;

/** Where a command's results and its progress go. */
public final class Console {
    private static final long PROGRESS_NANOS = TimeUnit.SECONDS.toNanos(2);

    private final PrintStream results;
    private final PrintStream progress;

    public Console(PrintStream results, PrintStream progress) {
        this.results = results;
        this.progress = progress;
    }

    public void print(String line) {
        results.println(line);
    }

    public void note(String line) {
        progress.println(line);
    }

    /** Returns what hears of each amount of work done. Short work prints nothing. */
    public LongConsumer progress(String task, long total) {
        return new LongConsumer() {
            private long done;
            private long lastNanos = System.nanoTime();

            @Override
            public void accept(long amount) {
                done += amount;
                if (System.nanoTime() - lastNanos >= PROGRESS_NANOS) {
                    lastNanos = System.nanoTime();
                    progress.println(task + ": " + Math.min(100, 100 * done / Math.max(total, 1)) + "%");
                }
            }
        };
    }
}
