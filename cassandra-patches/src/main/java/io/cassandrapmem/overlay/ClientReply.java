package io.cassandrapmem.overlay;

import io.netty.channel.EventLoop;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.Message;

/**
 * The ways to end a client's request that the engine has taken from Cassandra's {@code Dispatcher}. The engine must call
 * exactly one of {@link #send} and {@link #runOnRequestThread}, once. Neither method blocks.
 */
public interface ClientReply {
    /** Returns the event loop of the client's connection. */
    EventLoop loop();

    void send(Message.Response response);

    /**
     * Gives the request back to Cassandra, which runs it from the start on the ordinary path.
     *
     * @param time when the engine began the request, from which Cassandra's timeouts then count
     */
    void runOnRequestThread(Dispatcher.RequestTime time);
}
