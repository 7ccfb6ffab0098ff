package io.cassandrapmem.node.shortpath.replica;

/**
 * Marks a {@code RequestCallback} whose {@code onResponse} never blocks, and so is called on the event loop that has
 * received the response. Its {@code onFailure} is still called on a stage.
 */
public interface NonBlockingCallback {}
