/**
 * A client that leaves most of a small machine to the server: version 4 of the native protocol over one pipelined
 * connection, driven by one thread. It knows nothing of the engine.
 */
@NullMarked
package io.cassandrapmem.bench.client;

import org.jspecify.annotations.NullMarked;
