package io.cassandrapmem.cli;

import java.io.PrintStream;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import org.apache.cassandra.tools.nodetool.formatter.TableBuilder;

/** The two streams of a command: one for its results, and one for its progress and warnings. */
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

    /** Prints each row of a table as a line. */
    public void print(TableBuilder table) {
        table.toString().lines().map(String::stripTrailing).forEach(this::print);
    }

    public void note(String line) {
        progress.println(line);
    }

    /**
     * Returns a listener, to which one thread passes each amount of work done. The listener prints a percentage of
     * {@code total} at most every two seconds.
     */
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
