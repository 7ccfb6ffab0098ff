/**
 * The "light client": a CQL client that uses little CPU, so that the server gets most of a small machine. One thread
 * speaks version 4 of the native protocol over one pipelined connection. The package does not use the engine.
 */
@NullMarked
package io.cassandrapmem.bench.client;

import org.jspecify.annotations.NullMarked;
