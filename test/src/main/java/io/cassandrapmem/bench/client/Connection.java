package io.cassandrapmem.bench.client;

import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;

/** One connection to a node without authentication. Requests wait in a buffer until {@link #send}. Not thread-safe. */
final class Connection implements AutoCloseable {
    static final byte STARTUP = 0x01;
    static final byte QUERY = 0x07;
    static final byte PREPARE = 0x09;

    private static final int PORT = 9042;
    private static final int BUFFER_BYTES = 16 << 20;
    private static final int HEADER_BYTES = 9;

    private static final byte VERSION = 4;
    private static final int HAS_WARNINGS = 0x08;
    private static final byte ERROR = 0x00;

    private final String address;
    private final SocketChannel socket;
    private final SelectionKey readiness;
    private final ByteBuffer out = ByteBuffer.allocateDirect(BUFFER_BYTES);
    private final ByteBuffer in = ByteBuffer.allocateDirect(BUFFER_BYTES);
    private final Request request = new Request(out);
    private int frameStart;

    /** Receives each response. The buffer with the body is valid only during the call. */
    interface Listener {
        void onResponse(int stream, ByteBuffer body);
    }

    /** Connects, and registers with the selector. The selection key's attachment is this connection. */
    Connection(String address, Selector selector) throws IOException {
        this.address = address;
        socket = SocketChannel.open(new InetSocketAddress(address, PORT));
        socket.setOption(StandardSocketOptions.TCP_NODELAY, true).configureBlocking(false);
        readiness = socket.register(selector, SelectionKey.OP_READ, this);
    }

    /** Queues a request on stream 0. */
    void queue(byte opcode, Consumer<ByteBuffer> body) {
        body.accept(begin(0));
        end(opcode);
    }

    void queue(int stream, Workload workload) {
        begin(stream);
        workload.write(stream, request);
        end(request.finish());
    }

    /** Sends as much of the queued requests as the socket takes. If any bytes are left, the selector reports room. */
    void send() throws IOException {
        if (out.position() > 0) {
            socket.write(out.flip());
            out.compact();
            readiness.interestOps(SelectionKey.OP_READ | (out.position() > 0 ? SelectionKey.OP_WRITE : 0));
        }
    }

    /** Reads what has arrived, and passes each complete response to the listener. */
    void receive(Listener listener) throws IOException {
        if (socket.read(in) < 0) {
            throw new EOFException("The node " + address + " has closed the connection.");
        }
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
                        "The node " + address + " answered with error " + body.getInt() + ": " + readString(body));
            }
            listener.onResponse(in.getShort(start + 2), body.slice());
        }
        in.compact();
    }

    private ByteBuffer begin(int stream) {
        frameStart = out.position();
        return out.put(VERSION).put((byte) 0).putShort((short) stream).position(frameStart + HEADER_BYTES);
    }

    private void end(byte opcode) {
        out.put(frameStart + 4, opcode).putInt(frameStart + 5, out.position() - frameStart - HEADER_BYTES);
    }

    private static String readString(ByteBuffer body) {
        byte[] bytes = new byte[Short.toUnsignedInt(body.getShort())];
        body.get(bytes);
        return new String(bytes, StandardCharsets.UTF_8);
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
