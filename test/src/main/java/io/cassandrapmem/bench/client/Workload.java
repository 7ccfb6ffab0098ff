package io.cassandrapmem.bench.client;

import java.nio.ByteBuffer;

/** Generates requests and checks their results. Each protocol stream has at most one request in flight. */
public interface Workload {
    /** Requests that a node answers without any work. */
    Workload NOTHING = new Workload() {
        @Override
        public void write(int stream, Request request) {
            request.options();
        }

        @Override
        public void check(int stream, ByteBuffer result) {
            Rows.expect(result.getShort() > 0, "the number of supported options");
        }
    };

    void write(int stream, Request request);

    /** Throws an {@link IllegalStateException} if the result is wrong for the stream's last request. */
    void check(int stream, ByteBuffer result);
}
