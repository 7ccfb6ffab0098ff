package io.cassandrapmem.node.shortpath;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.embedded.EmbeddedChannel;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.metrics.ClientMessageSizeMetrics;
import org.apache.cassandra.transport.Envelope;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.ProtocolVersion;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

@SuppressWarnings("FutureReturnValueIgnored") // A void promise has no result, and an embedded channel closes at once.
class ReplyPackerTest {
    private final List<Envelope> replies = new ArrayList<>();

    @BeforeAll
    static void initialise() {
        DatabaseDescriptor.clientInitialization(false);
    }

    @Test
    void theBytesAndTheMetricsAreThoseOfCassandrasEncoder() {
        long start = ClientMessageSizeMetrics.bytesSent.getCount();
        byte[] expected = sendRandomReplies(new EmbeddedChannel(Envelope.Encoder.instance));

        assertThat(sendRandomReplies(packing())).isEqualTo(expected);
        assertThat(ClientMessageSizeMetrics.bytesSent.getCount() - start).isEqualTo(2L * expected.length);
        assertThat(replies).allMatch(reply -> reply.body.refCnt() == 0);
    }

    @Test
    void smallRepliesShareOneBuffer() {
        EmbeddedChannel channel = packing();
        for (int stream = 0; stream < 100; stream++) {
            channel.write(reply(stream, new byte[50]), channel.voidPromise());
        }
        channel.flush();

        assertThat(channel.outboundMessages()).hasSize(1);
        channel.finishAndReleaseAll();
    }

    @Test
    void aWriterThatWaitsForItsReplyIsToldOfTheWrite() {
        EmbeddedChannel channel = packing();

        ChannelFuture written = channel.writeAndFlush(reply(0, new byte[50]));

        assertThat(written.isSuccess()).isTrue();
        channel.finishAndReleaseAll();
    }

    @Test
    void aConnectionThatClosesBeforeTheFlushReleasesItsReplies() {
        EmbeddedChannel channel = packing();
        Envelope reply = reply(0, new byte[50]);
        channel.write(reply, channel.voidPromise());

        channel.close();

        assertThat(reply.body.refCnt()).isZero();
    }

    @Test
    void aConnectionWithFramesOfItsOwnGetsNoPacker() {
        EmbeddedChannel channel = new EmbeddedChannel();

        ReplyPacker.addTo(channel);

        assertThat(channel.pipeline().get(ReplyPacker.class)).isNull();
    }

    private static EmbeddedChannel packing() {
        EmbeddedChannel channel = new EmbeddedChannel(Envelope.Encoder.instance);
        ReplyPacker.addTo(channel);
        return channel;
    }

    private byte[] sendRandomReplies(EmbeddedChannel channel) {
        Random random = new Random(1);
        for (int stream = 0; stream < 2000; stream++) {
            byte[] body = new byte[1 + random.nextInt(random.nextInt(50) == 0 ? 2 * ReplyPacker.FULL_BYTES : 2000)];
            random.nextBytes(body);
            channel.write(reply(stream, body), random.nextInt(50) == 0 ? channel.newPromise() : channel.voidPromise());
            if (random.nextInt(50) == 0) {
                channel.flush();
            }
        }
        channel.flush();
        ByteArrayOutputStream wire = new ByteArrayOutputStream();
        for (ByteBuf sent = channel.readOutbound(); sent != null; sent = channel.readOutbound()) {
            wire.writeBytes(ByteBufUtil.getBytes(sent));
            sent.release();
        }
        return wire.toByteArray();
    }

    private Envelope reply(int stream, byte[] body) {
        EnumSet<Envelope.Header.Flag> flags = EnumSet.noneOf(Envelope.Header.Flag.class);
        Envelope reply =
                Envelope.create(Message.Type.RESULT, stream, ProtocolVersion.V4, flags, Unpooled.wrappedBuffer(body));
        replies.add(reply);
        return reply;
    }
}
