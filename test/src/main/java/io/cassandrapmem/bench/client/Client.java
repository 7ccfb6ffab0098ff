package io.cassandrapmem.bench.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * The light client: several pipelined connections to each of some nodes, all served by the calling thread. A protocol
 * stream always uses the same connection. Not thread-safe.
 */
public final class Client implements AutoCloseable {
    /** A node serves each connection on one event loop, so a single connection would use only one core. */
    private static final int CONNECTIONS_PER_NODE = 2;

    private static final long PATIENCE_NANOS = TimeUnit.MINUTES.toNanos(2);
    private static final short ONE = 1;

    private final Selector selector = Selector.open();
    private final List<Connection> connections = new ArrayList<>();
    private long heardNanos;

    public Client(List<String> addresses) throws IOException {
        for (int round = 0; round < CONNECTIONS_PER_NODE; round++) {
            for (String address : addresses) {
                Connection connection = new Connection(address, selector);
                connections.add(connection);
                call(connection, Connection.STARTUP, body -> {
                    body.putShort((short) 1);
                    for (String text : List.of("CQL_VERSION", "3.0.0")) {
                        body.putShort((short) text.length()).put(text.getBytes(UTF_8));
                    }
                });
            }
        }
    }

    /** Runs a statement on the first node, and returns its result. */
    public ByteBuffer run(String cql) throws IOException {
        return run(connections.get(0), cql);
    }

    /** Runs a query whose result is a single bigint on the first node, and returns that value. */
    public long figure(String cql) throws IOException {
        ByteBuffer result = run(cql);
        return result.getLong(result.limit() - Long.BYTES);
    }

    /** Prepares a statement on every node, and returns its id, which is the same on all of them. */
    public byte[] prepare(String cql) throws IOException {
        byte[] id = {};
        for (Connection connection : connections) {
            ByteBuffer result = call(connection, Connection.PREPARE, body -> putText(body, cql));
            id = new byte[result.position(Integer.BYTES).getShort()];
            result.get(id);
        }
        return id;
    }

    public void awaitSchemaAgreement() throws IOException {
        long startNanos = System.nanoTime();
        while (schemaVersions().size() > 1) {
            if (System.nanoTime() - startNanos > PATIENCE_NANOS) {
                throw new IllegalStateException("The nodes do not agree on the schema.");
            }
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(100));
        }
    }

    private Set<ByteBuffer> schemaVersions() throws IOException {
        Set<ByteBuffer> versions = new HashSet<>();
        for (Connection connection : connections) {
            versions.add(run(connection, "SELECT schema_version FROM system.local"));
        }
        return versions;
    }

    void queue(int stream, Workload workload) {
        connections.get(stream % connections.size()).queue(stream, workload);
    }

    /**
     * Sends the queued requests, waits up to {@code waitNanos} for responses, and passes each response that has arrived
     * to the listener.
     */
    void exchange(Connection.Listener listener, long waitNanos) throws IOException {
        for (Connection connection : connections) {
            connection.send();
        }
        long waitMillis = TimeUnit.NANOSECONDS.toMillis(waitNanos);
        if ((waitMillis == 0 ? selector.selectNow() : selector.select(waitMillis)) > 0) {
            heardNanos = System.nanoTime();
            for (SelectionKey key : selector.selectedKeys()) {
                ((Connection) key.attachment()).receive(listener);
            }
            selector.selectedKeys().clear();
        } else if (System.nanoTime() - heardNanos > PATIENCE_NANOS) {
            throw new SocketTimeoutException("The nodes have not answered for two minutes.");
        } else if (waitMillis == 0) {
            LockSupport.parkNanos(waitNanos);
        }
    }

    /** Restarts the timeout for silent nodes. Call this after a pause in which no request was in flight. */
    void resume() {
        heardNanos = System.nanoTime();
    }

    private ByteBuffer run(Connection connection, String cql) throws IOException {
        return call(
                connection,
                Connection.QUERY,
                body -> putText(body, cql).putShort(ONE).put((byte) 0));
    }

    private ByteBuffer call(Connection connection, byte opcode, Consumer<ByteBuffer> request) throws IOException {
        connection.queue(opcode, request);
        resume();
        List<ByteBuffer> results = new ArrayList<>();
        while (results.isEmpty()) {
            exchange(
                    (stream, body) -> results.add(
                            ByteBuffer.allocate(body.remaining()).put(body).flip()),
                    TimeUnit.SECONDS.toNanos(1));
        }
        return results.get(0);
    }

    private static ByteBuffer putText(ByteBuffer body, String text) {
        byte[] bytes = text.getBytes(UTF_8);
        return body.putInt(bytes.length).put(bytes);
    }

    @Override
    public void close() throws IOException {
        try (selector) {
            for (Connection connection : connections) {
                connection.close();
            }
        }
    }
}
