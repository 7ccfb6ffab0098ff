package io.cassandrapmem.node.shortpath;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.ChannelPromise;
import io.netty.util.AttributeKey;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.metrics.ClientMessageSizeMetrics;
import org.apache.cassandra.transport.Envelope;

/**
 * Copies the small replies that a connection sends between two flushes into one buffer. Cassandra does that itself from
 * protocol v5 on. With v4 it gives each reply two pooled buffers, which cost about as much as finding the reply's rows.
 * The bytes on the wire and their order stay the same.
 *
 * <p>Each connection has its own instance, which only the connection's event loop uses.
 */
final class ReplyPacker extends ChannelOutboundHandlerAdapter {
    /** Twice this size is the largest that Netty's allocator serves from a thread's own cache. */
    static final int FULL_BYTES = 16 << 10;

    private static final AttributeKey<Boolean> IS_ADDED = AttributeKey.valueOf(ReplyPacker.class, "isAdded");

    private final List<Envelope> waiting = new ArrayList<>();
    private int waitingBytes;

    private ReplyPacker() {}

    /** Adds a packer to a connection that has finished its handshake, unless the connection has one or needs none. */
    static void addTo(Channel channel) {
        if (!channel.hasAttr(IS_ADDED)) {
            channel.attr(IS_ADDED).set(true);
            ChannelPipeline pipeline = channel.pipeline();
            ChannelHandlerContext encoder = pipeline.context(Envelope.Encoder.instance);
            if (encoder != null) {
                pipeline.addAfter(encoder.name(), null, new ReplyPacker());
            }
        }
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // The caller has the promise.
    public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
        if (!(message instanceof Envelope) || !promise.isVoid() || sizeBytes((Envelope) message) > FULL_BYTES) {
            writeWaiting(context);
            context.write(message, promise);
            return;
        }
        int sizeBytes = sizeBytes((Envelope) message);
        ClientMessageSizeMetrics.bytesSent.inc(sizeBytes);
        ClientMessageSizeMetrics.bytesSentPerResponse.update(sizeBytes);
        waiting.add((Envelope) message);
        waitingBytes += sizeBytes;
        if (waitingBytes >= FULL_BYTES) {
            writeWaiting(context);
        }
    }

    @Override
    public void flush(ChannelHandlerContext context) {
        writeWaiting(context);
        context.flush();
    }

    /** Netty removes the handlers of a connection that has closed. */
    @Override
    public void handlerRemoved(ChannelHandlerContext context) {
        releaseWaiting();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A void promise reports a failure to the pipeline.
    private void writeWaiting(ChannelHandlerContext context) {
        if (waiting.isEmpty()) {
            return;
        }
        ByteBuf packed = context.alloc().directBuffer(waitingBytes).writerIndex(waitingBytes);
        ByteBuffer bytes = packed.nioBuffer();
        for (Envelope reply : waiting) {
            reply.encodeInto(bytes);
        }
        releaseWaiting();
        context.write(packed, context.voidPromise());
    }

    private void releaseWaiting() {
        waiting.forEach(Envelope::release);
        waiting.clear();
        waitingBytes = 0;
    }

    private static int sizeBytes(Envelope reply) {
        return Envelope.Header.LENGTH + reply.body.readableBytes();
    }
}
