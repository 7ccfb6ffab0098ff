package io.cassandrapmem.overlay;

import org.apache.cassandra.concurrent.Stage;

/** A write's response handler that decides how the coordinator applies its own copy of the write. */
public interface LocalApplier {
    /**
     * Called through {@link Hooks#applyLocally}, on the thread that called {@code StorageProxy.sendToHintedReplicas}.
     *
     * @param task Cassandra's way to apply the write, which may block, and which reports to the handler
     */
    void applyLocally(Stage stage, Runnable task);
}
