package io.cassandrapmem.bench.client;

import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** One connection to a node without authentication. Requests queue in a buffer until {@link #exchange}. Not thread-safe. */
public final class Connection implements AutoCloseable {
    private static final int PORT = 9042;
    private static final int BUFFER_BYTES = 16 << 20;
    private static final int HEADER_BYTES = 9;
    private static final long SILENCE_NANOS = TimeUnit.MINUTES.toNanos(2);

    private static final byte VERSION = 4;
    private static final int HAS_WARNINGS = 0x08;
    private static final byte ERROR = 0x00;
    private static final byte STARTUP = 0x01;
    private static final byte QUERY = 0x07;
    private static final byte PREPARE = 0x09;
    private static final byte EXECUTE = 0x0A;
    private static final byte BATCH = 0x0D;
    private static final short ONE = 1;

    private final SocketChannel socket;
    private final Selector selector;
    private final SelectionKey readiness;
    private final ByteBuffer out = ByteBuffer.allocateDirect(BUFFER_BYTES);
    private final ByteBuffer in = ByteBuffer.allocateDirect(BUFFER_BYTES);
    private final Request request = new Request(out);
    private long heardNanos = System.nanoTime();
    private int frameStart;

    /** Receives each response. The buffer with the body is valid only during the call. */
    interface Listener {
        void onResponse(int stream, ByteBuffer body);
    }

    public Connection(String address) throws IOException {
        socket = SocketChannel.open(new InetSocketAddress(address, PORT));
        socket.setOption(StandardSocketOptions.TCP_NODELAY, true).configureBlocking(false);
        selector = Selector.open();
        readiness = socket.register(selector, SelectionKey.OP_READ);
        begin(0, STARTUP).putShort((short) 1);
        for (String text : List.of("CQL_VERSION", "3.0.0")) {
            out.putShort((short) text.length()).put(text.getBytes(StandardCharsets.US_ASCII));
        }
        call();
    }

    /** Runs a statement, and returns its result. */
    public ByteBuffer run(String cql) throws IOException {
        begin(0, QUERY);
        request.value(cql.getBytes(StandardCharsets.UTF_8));
        out.putShort(ONE).put((byte) 0);
        return call();
    }

    /** Runs a query whose result is a single bigint, and returns that value. */
    public long figure(String cql) throws IOException {
        ByteBuffer result = run(cql);
        return result.getLong(result.limit() - Long.BYTES);
    }

    /** Prepares a statement, and returns its id. */
    public byte[] prepare(String cql) throws IOException {
        begin(0, PREPARE);
        request.value(cql.getBytes(StandardCharsets.UTF_8));
        ByteBuffer result = call().position(Integer.BYTES);
        byte[] id = new byte[result.getShort()];
        result.get(id);
        return id;
    }

    void queue(int stream, Workload workload) {
        begin(stream, EXECUTE);
        workload.write(stream, request);
        if (request.finish()) {
            out.put(frameStart + 4, BATCH);
        }
        end();
    }

    /**
     * Sends queued requests, and passes each complete response to the listener. If no response has arrived, waits up to
     * {@code waitNanos}; the next call delivers what arrives during the wait.
     */
    void exchange(Listener listener, long waitNanos) throws IOException {
        if (out.position() > 0) {
            socket.write(out.flip());
            out.compact();
        }
        if (socket.read(in) < 0) {
            throw new EOFException("The node has closed the connection.");
        }
        if (!deliver(listener)) {
            await(waitNanos);
        }
    }

    private void await(long waitNanos) throws IOException {
        if (System.nanoTime() - heardNanos > SILENCE_NANOS) {
            throw new SocketTimeoutException("The node has not answered for two minutes.");
        }
        long waitMillis = TimeUnit.NANOSECONDS.toMillis(waitNanos);
        if (waitMillis == 0) {
            LockSupport.parkNanos(waitNanos);
        } else {
            readiness.interestOps(SelectionKey.OP_READ | (out.position() > 0 ? SelectionKey.OP_WRITE : 0));
            selector.select(key -> {}, waitMillis);
        }
    }

    private boolean deliver(Listener listener) {
        in.flip();
        while (in.remaining() >= HEADER_BYTES && in.remaining() - HEADER_BYTES >= in.getInt(in.position() + 5)) {
            int start = in.position();
            ByteBuffer body = in.slice(start + HEADER_BYTES, in.getInt(start + 5));
            in.position(start + HEADER_BYTES + body.remaining());
            for (int left = (in.get(start + 1) & HAS_WARNINGS) == 0 ? 0 : body.getShort(); left > 0; left--) {
                readString(body);
            }
            if (in.get(start + 4) == ERROR) {
                throw new IllegalStateException(
                        "The node answered with error " + body.getInt() + ": " + readString(body));
            }
            listener.onResponse(in.getShort(start + 2), body.slice());
        }
        boolean delivered = in.position() > 0;
        in.compact();
        heardNanos = delivered ? System.nanoTime() : heardNanos;
        return delivered;
    }

    /** Restarts the timeout for a silent node. Call this after a pause in which no request was in flight. */
    void resume() {
        heardNanos = System.nanoTime();
    }

    private ByteBuffer begin(int stream, byte opcode) {
        frameStart = out.position();
        return out.put(VERSION)
                .put((byte) 0)
                .putShort((short) stream)
                .put(opcode)
                .putInt(0);
    }

    private void end() {
        out.putInt(frameStart + 5, out.position() - frameStart - HEADER_BYTES);
    }

    private ByteBuffer call() throws IOException {
        end();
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

    private static String readString(ByteBuffer body) {
        byte[] bytes = new byte[Short.toUnsignedInt(body.getShort())];
        body.get(bytes);
        return new String(bytes, StandardCharsets.UTF_8);
    }

    @Override
    public void close() throws IOException {
        try (socket) {
            selector.close();
        }
    }
}
