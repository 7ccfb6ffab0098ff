package io.cassandrapmem.bench.client;

import java.nio.ByteBuffer;

/** A workload whose requests have no result. */
@FunctionalInterface
public interface Writes extends Workload {
    @Override
    default void check(int stream, ByteBuffer result) {
        Rows.expectVoid(result);
    }
}
