package io.cassandrapmem.bench.node;

import com.sun.jna.Native;
import com.sun.jna.Platform;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/**
 * Simulates a data set much larger than DRAM: until {@link #close}, a timer thread repeatedly evicts a keyspace's
 * SSTables from the page cache. The kernel does not evict mapped pages, so the partition index stays cached. After
 * construction, only the timer thread uses the file descriptors.
 */
final class Eviction implements AutoCloseable {
    private static final int POSIX_FADV_DONTNEED = 4;
    private static final long PERIOD_MILLIS = 20;

    private final List<Integer> descriptors = new ArrayList<>();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    private final Future<?> evicting;

    Eviction(List<Path> files) throws IOException {
        for (Path file : files) {
            int descriptor = libc("open", file.toString(), 0);
            if (descriptor < 0) {
                throw new IOException("Cannot open " + file + ": errno " + Native.getLastError());
            }
            descriptors.add(descriptor);
        }
        evicting = timer.scheduleWithFixedDelay(
                () -> descriptors.forEach(descriptor -> libc("posix_fadvise", descriptor, 0L, 0L, POSIX_FADV_DONTNEED)),
                0,
                PERIOD_MILLIS,
                TimeUnit.MILLISECONDS);
    }

    private static int libc(String function, Object... arguments) {
        return com.sun.jna.Function.getFunction(Platform.C_LIBRARY_NAME, function)
                .invokeInt(arguments);
    }

    @Override
    public void close() {
        boolean wasRunning = evicting.cancel(false);
        timer.execute(() -> descriptors.forEach(descriptor -> libc("close", descriptor)));
        timer.shutdown();
        if (!wasRunning) {
            throw new IllegalStateException("The eviction from the page cache has failed.");
        }
    }
}
