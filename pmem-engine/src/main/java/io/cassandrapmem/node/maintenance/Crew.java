package io.cassandrapmem.node.maintenance;

import com.google.common.base.Throwables;
import io.cassandrapmem.overlay.JobThread;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** Lets one attempt of a job use several threads at once. Has no state of its own. */
final class Crew {
    private final Executor helpers;

    Crew(Executor helpers) {
        this.helpers = helpers;
    }

    /**
     * Runs the work for the first item on the calling thread, and for each other item on a helper. Returns or throws
     * only after all of the work has ended, so the caller's locks and holds cover the helpers too. If the work fails
     * for several items, one of the failures is thrown.
     *
     * @param items must not be empty
     */
    <T> void forEach(List<T> items, Consumer<T> work) {
        List<CompletableFuture<Void>> started = new ArrayList<>();
        try {
            for (T item : items.subList(1, items.size())) {
                started.add(CompletableFuture.runAsync(() -> JobThread.run(() -> work.accept(item)), helpers));
            }
            work.accept(items.get(0));
        } finally {
            awaitAll(started);
        }
    }

    private static void awaitAll(List<CompletableFuture<Void>> started) {
        try {
            CompletableFuture.allOf(started.toArray(CompletableFuture<?>[]::new))
                    .join();
        } catch (CompletionException wrapper) {
            Throwables.throwIfUnchecked(Throwables.getCauseAs(wrapper, Throwable.class));
            throw wrapper;
        }
    }
}
