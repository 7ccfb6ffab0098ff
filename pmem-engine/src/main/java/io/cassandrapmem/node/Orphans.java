package io.cassandrapmem.node;

import io.cassandrapmem.sstable.Snapshot;
import io.cassandrapmem.store.Generation;
import java.io.IOError;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Turns the generations of tables that no longer exist into snapshots, and gives their space back. A generation is retired
 * only once its snapshot is durable, so a crash costs at most a second snapshot of the same rows.
 */
final class Orphans {
    private static final Logger LOG = LoggerFactory.getLogger(Orphans.class);

    private Orphans() {}

    /** Nothing waits for the thread: what it has not finished is an orphan at the next start too. */
    static void exportInBackground(List<Generation> orphans, List<Path> dataDirectories) {
        if (!orphans.isEmpty()) {
            Thread thread = new Thread(() -> orphans.forEach(orphan -> export(orphan, dataDirectories)), "PmemOrphans");
            thread.setDaemon(true);
            thread.start();
        }
    }

    static void export(Generation orphan, List<Path> dataDirectories) {
        String table = orphan.description().name();
        try {
            if (orphan.partitionCount() > 0) {
                Path roomiest = Collections.max(
                        dataDirectories,
                        Comparator.comparingLong(directory -> directory.toFile().getUsableSpace()));
                LOG.warn(
                        "The heap held rows of {}, a table that no longer exists. They are now the snapshot {}",
                        table,
                        Snapshot.write(orphan, roomiest, "orphan-" + orphan.number()));
            }
            orphan.retire();
            orphan.discard();
        } catch (IOException | IOError | RuntimeException e) {
            LOG.error(
                    "The rows of {}, a table that no longer exists, stay in the heap in {}. The next start tries again to make"
                            + " a snapshot of them; `pmemtool export` also saves them.",
                    table,
                    orphan.store().heap().location(),
                    e);
        }
    }
}
