package io.cassandrapmem.overlay;

import io.netty.channel.EventLoop;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.net.Message;
import org.apache.cassandra.net.RequestCallback;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.Message.Request;
import org.jspecify.annotations.Nullable;

/**
 * The engine that {@link Hooks} uses when the overlay is on the class path and the real engine is not. Cassandra then
 * behaves as if it were unpatched. Stateless.
 */
final class NoEngine implements Engine {
    @Override
    public Memtable createMemtable(
            ColumnFamilyStore table, Memtable.Factory factory, AtomicReference<CommitLogPosition> lowerBound) {
        return factory.create(lowerBound, table.metadata, table);
    }

    @Override
    public void schemaLoaded() {
        // There is no heap to compare with the tables' folders.
    }

    @Override
    public void tablesOpened() {
        // There is no spill to resume.
    }

    @Override
    public void commitLogReplayed() {
        // There is no job to start.
    }

    @Override
    public void drained() {
        // There is no heap to save.
    }

    @Override
    public SSTableId sstableId(TableId table, SSTableId proposed) {
        return proposed;
    }

    @Override
    public boolean isDiscarded(TableId table, Descriptor sstable) {
        return false;
    }

    @Override
    public boolean isRefusedWrite(Throwable failure) {
        return false;
    }

    @Override
    public void inspect(Throwable failure) {
        // No failure can come from a heap.
    }

    @Override
    public ResidentTable table(ColumnFamilyStore table) {
        return ResidentTable.NONE;
    }

    @Override
    public ResidentIndexes indexes(ColumnFamilyStore table) {
        return ResidentIndexes.NONE;
    }

    @Override
    public boolean takeRequest(Request request, ClientState client, ClientReply reply) {
        return false;
    }

    @Override
    public boolean hasRequestsInFlight() {
        return false;
    }

    @Override
    public boolean takeMessage(
            Message<?> message, int sizeBytes, @Nullable RequestCallback<?> callback, EventLoop loop) {
        return false;
    }

    @Override
    public void wakeSoon(Object target, Runnable wakeUp) {
        wakeUp.run();
    }

    @Override
    public boolean isOutOfService() {
        return false;
    }

    @Override
    public boolean owns(Path file) {
        return false;
    }
}
