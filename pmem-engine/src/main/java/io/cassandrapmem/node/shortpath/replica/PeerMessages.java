package io.cassandrapmem.node.shortpath.replica;

import com.google.common.collect.Iterables;
import io.cassandrapmem.node.table.ShortPathMemtable;
import io.cassandrapmem.storage.format.ReadDigest;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.concurrent.Semaphore;
import java.util.function.Predicate;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.db.ReadResponse;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.io.util.DataInputBuffer;
import org.apache.cassandra.locator.Replica;
import org.apache.cassandra.net.Message;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.net.RequestCallback;
import org.apache.cassandra.net.Verb;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.StorageService;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Handles other nodes' messages on the event loop that has received them: small reads and writes of tables in a heap,
 * and the responses to this node's own requests on the short path. Any other message goes to its stage.
 *
 * <p>Thread-safe. A failure to serve a message must not escape, because an exception would close the connection.
 */
public final class PeerMessages {
    private static final Logger LOG = LoggerFactory.getLogger(PeerMessages.class);
    /** Bounds the work of a request. */
    private static final int MAX_REQUEST_BYTES = 16 << 10;

    /**
     * Cassandra stops counting a message against its connection's capacity once the message is taken. This semaphore
     * bounds the taken writes that still wait for a committer or a stage. Further writes are declined.
     */
    private static final Semaphore UNFINISHED_WRITES = new Semaphore(2048);

    private PeerMessages() {}

    /**
     * Returns false if the message must go to its stage.
     *
     * @param callback the callback that waits for the message, or null unless the message is an awaited response
     */
    public static boolean take(
            Message<?> message, int sizeBytes, @Nullable RequestCallback<?> callback, EventLoop loop) {
        if (callback instanceof NonBlockingCallback && !message.isFailureResponse()) {
            Turn.join(loop);
            runVerbHandler(message);
            return true;
        }
        if (message.verb() == Verb.READ_REQ && message.payload instanceof SinglePartitionReadCommand) {
            SinglePartitionReadCommand command = (SinglePartitionReadCommand) message.payload;
            return offer(message, sizeBytes, command.metadata(), loop, memtable -> {
                boolean isServed = read(message, command, memtable.cfs());
                if (isServed) {
                    memtable.table().replicaRequests.count(true);
                }
                return isServed;
            });
        }
        if (message.verb() == Verb.MUTATION_REQ
                && ((Mutation) message.payload).getTableIds().size() == 1) {
            PartitionUpdate update = Iterables.getOnlyElement(((Mutation) message.payload).getPartitionUpdates());
            return offer(message, sizeBytes, update.metadata(), loop, memtable -> write(message, update, memtable));
        }
        return false;
    }

    /** @param serve returns false to decline, and otherwise counts the request once its path is known */
    @SuppressWarnings("deprecation") // InboundSink.allow is the only way to ask the node's message filters.
    private static boolean offer(
            Message<?> message,
            int sizeBytes,
            TableMetadata metadata,
            EventLoop loop,
            Predicate<ShortPathMemtable> serve) {
        ShortPathMemtable memtable = heapMemtableOf(metadata);
        if (memtable == null) {
            return false;
        }
        boolean isServed = false;
        try {
            isServed = memtable.offersShortPath()
                    && sizeBytes <= MAX_REQUEST_BYTES
                    && message.traceSession() == null
                    // A drain waits only for the stages' writes.
                    && !StorageService.instance.isShutdown()
                    && MessagingService.instance().inboundSink.allow(message)
                    && Turn.join(loop).isWithinLimit()
                    && serve.test(memtable);
        } catch (RuntimeException | AssertionError | InternalError e) {
            // A read has no effect, and LocalWrite.start says why a mutation may be applied again.
            LOG.debug("The message's stage is left to meet this failure again, and to report it", e);
        }
        if (!isServed) {
            memtable.table().replicaRequests.count(false);
        }
        return isServed;
    }

    /** Returns null if the table's current memtable is not in a heap, or if the table has just been dropped. */
    private static @Nullable ShortPathMemtable heapMemtableOf(TableMetadata table) {
        Keyspace keyspace = Schema.instance.getKeyspaceInstance(table.keyspace);
        ColumnFamilyStore store = keyspace == null ? null : keyspace.getIfExists(table.id);
        return store == null ? null : ShortPathMemtable.of(store.getCurrentMemtable());
    }

    private static boolean read(Message<?> message, SinglePartitionReadCommand command, ColumnFamilyStore table) {
        Replica self = table.keyspace
                .getReplicationStrategy()
                .getLocalReplicaFor(command.partitionKey().getToken());
        if (self == null
                || self.isTransient()
                || StorageService.instance.isBootstrapMode()
                || command.indexQueryPlan() != null) {
            return false;
        }
        LocalPartition partition = LocalPartition.of(table, command.partitionKey());
        if (partition == null) {
            return false;
        }
        ReadDigest digest =
                command.isDigestQuery() && !message.trackWarnings() ? partition.scanForDigest(command, null) : null;
        if (digest != null) {
            MessagingService.instance().send(message.responseWith(digestResponse(digest.value())), message.from());
            partition.recordScan(digest, () -> command);
            return true;
        }
        return partition.isSmall()
                && partition.runLocalRead(() -> {
                    runVerbHandler(message);
                    return true;
                });
    }

    private static boolean write(Message<?> message, PartitionUpdate update, ShortPathMemtable memtable) {
        ColumnFamilyStore table = memtable.cfs();
        if (message.forwardTo() != null
                || !LocalWrite.isPossible(table)
                || !table.keyspace
                        .getReplicationStrategy()
                        .isTokenInLocalNaturalOrPendingRange(
                                update.partitionKey().getToken())) {
            return false;
        }
        if (!UNFINISHED_WRITES.tryAcquire()) {
            return false;
        }
        boolean isStarted = new LocalWrite(table, update).start(isApplied -> {
            memtable.table().replicaRequests.count(isApplied);
            finishWrite(message, isApplied);
        });
        if (!isStarted) {
            UNFINISHED_WRITES.release();
        }
        return isStarted;
    }

    private static void finishWrite(Message<?> message, boolean isApplied) {
        if (isApplied) {
            UNFINISHED_WRITES.release();
            MessagingService.instance().send(message.emptyResponse(), message.respondTo());
        } else {
            message.verb().stage.execute(() -> {
                UNFINISHED_WRITES.release();
                MessagingService.instance().inboundSink.accept(message);
            });
        }
    }

    /** Runs Cassandra's own handler, which sends a failure response if it throws. */
    private static void runVerbHandler(Message<?> message) {
        try {
            MessagingService.instance().inboundSink.accept(message);
        } catch (RuntimeException e) {
            // A stage logs the exception and applies the node's failure policies, which may block.
            message.verb().stage.execute(() -> {
                throw e;
            });
        }
    }

    /** Cassandra's deserializer is its only public way to make a response from a digest. */
    private static ReadResponse digestResponse(ByteBuffer digest) {
        ByteBuffer serialized = ByteBuffer.allocate(1 + digest.remaining());
        serialized.put((byte) digest.remaining()).put(digest).flip();
        try (DataInputBuffer in = new DataInputBuffer(serialized, false)) {
            return ReadResponse.serializer.deserialize(in, MessagingService.current_version);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
