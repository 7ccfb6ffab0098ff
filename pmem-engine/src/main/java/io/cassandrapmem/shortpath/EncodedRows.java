package io.cassandrapmem.shortpath;

import io.cassandrapmem.format.ProjectedRows;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.List;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.transport.CBUtil;
import org.apache.cassandra.transport.Envelope;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.ResultMessage;

/** A result whose rows are bytes already. Cassandra sees its metadata and no rows. It carries no warning and no trace. */
final class EncodedRows extends ResultMessage.Rows {
    private final ProjectedRows rows;

    EncodedRows(ResultSet.ResultMetadata metadata, ProjectedRows rows) {
        super(new ResultSet(metadata, List.of()));
        this.rows = rows;
    }

    @Override
    public Envelope encode(ProtocolVersion version, int streamId) {
        ByteBuffer values = rows.bytes();
        int headBytes = ResultMessage.codec.encodedSize(this, version);
        ByteBuf body = CBUtil.allocator.buffer(headBytes + values.remaining());
        ResultMessage.codec.encode(this, body, version);
        // The head ends with the number of rows.
        body.setInt(headBytes - Integer.BYTES, rows.count());
        body.writeBytes(values);
        EnumSet<Envelope.Header.Flag> flags = version.isBeta()
                ? EnumSet.of(Envelope.Header.Flag.USE_BETA)
                : EnumSet.noneOf(Envelope.Header.Flag.class);
        return Envelope.create(type, streamId, version, flags, body);
    }
}
