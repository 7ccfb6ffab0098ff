package io.cassandrapmem.node.shortpath.coordinator;

import java.nio.ByteBuffer;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.jspecify.annotations.Nullable;

/** What one replica holds for a read. The digest and the result describe the same version of the partition. */
public interface ReadData {
    ByteBuffer digest();

    /**
     * Returns the client's result, or null if only the ordinary path can make it. Called at most once, after enough
     * replicas have agreed.
     */
    ResultMessage.@Nullable Rows result();
}
