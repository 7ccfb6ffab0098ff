package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.storage.format.ProjectedRows;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.List;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.transport.CBUtil;
import org.apache.cassandra.transport.Envelope;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.ResultMessage;

/**
 * A result whose rows are already encoded for the native protocol. To Cassandra it looks like a result with metadata
 * and no rows; {@link #encode} adds the rows. It encodes no tracing id, because traced requests never take the short
 * path.
 *
 * <p>Not thread-safe: each instance is the response to one request.
 */
final class EncodedRows extends ResultMessage.Rows {
    private final ProjectedRows rows;

    EncodedRows(ResultSet.ResultMetadata metadata, ProjectedRows rows) {
        super(new ResultSet(metadata, List.of()));
        this.rows = rows;
    }

    @Override
    public Envelope encode(ProtocolVersion version, int streamId) {
        List<String> warnings = getWarnings();
        int headBytes = (warnings == null ? 0 : CBUtil.sizeOfStringList(warnings))
                + ResultMessage.codec.encodedSize(this, version);
        ByteBuffer bytes = rows.afterHead(headBytes);
        ByteBuf body = Unpooled.wrappedBuffer(bytes.array(), bytes.arrayOffset() + bytes.position(), bytes.remaining())
                .writerIndex(0);
        EnumSet<Envelope.Header.Flag> flags = EnumSet.noneOf(Envelope.Header.Flag.class);
        if (version.isBeta()) {
            flags.add(Envelope.Header.Flag.USE_BETA);
        }
        if (warnings != null) {
            flags.add(Envelope.Header.Flag.WARNING);
            CBUtil.writeStringList(warnings, body);
        }
        ResultMessage.codec.encode(this, body, version);
        assert body.writerIndex() == headBytes : "The row count is located from the computed size";
        // Cassandra's codec wrote a row count of zero as the last field. Overwrite it with the real count.
        body.setInt(headBytes - Integer.BYTES, rows.count());
        body.writerIndex(body.capacity());
        return Envelope.create(type, streamId, version, flags, body);
    }
}
