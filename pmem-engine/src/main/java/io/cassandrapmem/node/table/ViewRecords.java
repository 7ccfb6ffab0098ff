package io.cassandrapmem.node.table;

import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.exceptions.UnknownTableException;
import org.apache.cassandra.io.util.DataInputBuffer;
import org.apache.cassandra.io.util.DataOutputBuffer;
import org.apache.cassandra.net.MessagingService;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Encodes and decodes the records of view updates that a heap stores. A record holds Cassandra's messaging version, and
 * then each mutation, preceded by its length and serialized in that version.
 */
final class ViewRecords {
    private static final Logger LOG = LoggerFactory.getLogger(ViewRecords.class);

    private ViewRecords() {}

    static byte[] encode(Collection<Mutation> updates) {
        Output record = new Output();
        record.writeUnsignedVInt(MessagingService.current_version);
        for (Mutation update : updates) {
            try (DataOutputBuffer bytes =
                    new DataOutputBuffer(update.serializedSize(MessagingService.current_version))) {
                Mutation.serializer.serialize(update, bytes, MessagingService.current_version);
                record.writeSized(bytes.getData(), 0, bytes.getLength());
            } catch (IOException e) {
                throw new IllegalStateException("Cannot serialize an update of " + update.getTableIds(), e);
            }
        }
        return record.toByteArray();
    }

    /** Leaves out the updates of views that have been dropped. */
    static List<Mutation> decode(byte[] record) {
        List<Mutation> updates = new ArrayList<>();
        Input input = new Input(record, 0, record.length);
        int version = (int) input.readUnsignedVInt();
        while (input.remaining() > 0) {
            try (DataInputBuffer bytes = new DataInputBuffer(input.readSized())) {
                updates.add(Mutation.serializer.deserialize(bytes, version));
            } catch (UnknownTableException dropped) {
                LOG.debug("Passing over an update of the dropped view {}", dropped.id);
            } catch (IOException e) {
                throw new FormatException("An update of a view cannot be decoded", e);
            }
        }
        return updates;
    }
}
