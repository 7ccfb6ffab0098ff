package io.cassandrapmem.node.table;

import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.cassandra.io.sstable.format.SSTableReader;

/**
 * The long-running readers of one generation, such as streams, that must be notified when its rows leave the heap.
 *
 * <p>Thread-safe without a lock. A follower is notified at most once, by the thread that removes it from the set.
 */
final class GenerationFollowers {
    private final Set<Consumer<List<SSTableReader>>> followers = ConcurrentHashMap.newKeySet();

    /** Registers a follower, and returns an action that unregisters it. */
    Runnable add(Consumer<List<SSTableReader>> follower) {
        followers.add(follower);
        return () -> followers.remove(follower);
    }

    /**
     * Unregisters each follower and notifies it on the calling thread.
     *
     * @param sstables the SSTables that now hold the rows; empty after a TRUNCATE or DROP
     */
    void rowsMovedTo(List<SSTableReader> sstables) {
        for (Consumer<List<SSTableReader>> follower : List.copyOf(followers)) {
            if (followers.remove(follower)) {
                follower.accept(sstables);
            }
        }
    }
}
