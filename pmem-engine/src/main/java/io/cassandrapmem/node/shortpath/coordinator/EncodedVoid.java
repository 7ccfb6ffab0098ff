package io.cassandrapmem.node.shortpath.coordinator;

import com.google.common.primitives.Ints;
import io.netty.buffer.Unpooled;
import java.util.EnumSet;
import org.apache.cassandra.transport.Envelope;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.ResultMessage;

/**
 * The result of a write. Unless it has a warning, its body is a constant, and takes no buffer from Netty's pool. Each
 * instance is the response to one request.
 */
final class EncodedVoid extends ResultMessage.Void {
    private static final byte[] BODY = Ints.toByteArray(Kind.VOID.id);

    @Override
    public Envelope encode(ProtocolVersion version, int streamId) {
        if (getWarnings() != null || version.isBeta()) {
            return super.encode(version, streamId);
        }
        EnumSet<Envelope.Header.Flag> noFlags = EnumSet.noneOf(Envelope.Header.Flag.class);
        return Envelope.create(type, streamId, version, noFlags, Unpooled.wrappedBuffer(BODY));
    }
}
