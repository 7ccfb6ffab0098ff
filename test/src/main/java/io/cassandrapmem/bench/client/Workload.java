package io.cassandrapmem.bench.client;

import java.nio.ByteBuffer;

/** A source of requests that checks their answers. A stream has one request in flight at a time. */
public interface Workload {
    void write(int stream, Request request);

    /** Throws an {@link IllegalStateException} if the result is wrong for the stream's last request. */
    void check(int stream, ByteBuffer result);
}
