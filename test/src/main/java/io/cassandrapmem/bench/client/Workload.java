package io.cassandrapmem.bench.client;

import java.nio.ByteBuffer;

/** Generates requests and checks their results. Each protocol stream has at most one request in flight. */
public interface Workload {
    void write(int stream, Request request);

    /** Throws an {@link IllegalStateException} if the result is wrong for the stream's last request. */
    void check(int stream, ByteBuffer result);
}
