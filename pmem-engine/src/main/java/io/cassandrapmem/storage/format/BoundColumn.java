package io.cassandrapmem.storage.format;

import java.util.Arrays;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.DroppedColumn;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/** A dictionary entry as one version of the schema sees it: what the decoder needs, worked out once. */
final class BoundColumn {
    final ColumnMetadata metadata;
    final int widthBytes;

    /** The place in Cassandra's column order. Columns that it cannot tell apart share one. */
    final int rank;

    /** False once it has been dropped, whatever the timestamps of its cells. */
    final boolean isInSchema;

    private final @Nullable DroppedColumn dropped;

    private BoundColumn(ColumnMetadata metadata, int widthBytes, int rank, TableMetadata table) {
        this.metadata = metadata;
        this.widthBytes = widthBytes;
        this.rank = rank;
        this.isInSchema = table.getColumn(metadata.name) != null;
        this.dropped = table.droppedColumns.get(metadata.name.bytes);
    }

    /** Returns the dictionary's columns, indexed by id. */
    static BoundColumn[] bindAll(ColumnDictionary dictionary, TableMetadata table) {
        ColumnMetadata[] byId = new ColumnMetadata[dictionary.size()];
        Arrays.setAll(byId, id -> dictionary.entry(id).resolveIn(table));
        ColumnMetadata[] sorted = byId.clone();
        Arrays.sort(sorted);

        BoundColumn[] bound = new BoundColumn[byId.length];
        Arrays.setAll(
                bound,
                id -> new BoundColumn(
                        byId[id], dictionary.entry(id).widthBytes(), Arrays.binarySearch(sorted, byId[id]), table));
        return bound;
    }

    /** Whether a DROP of this column has removed what was written at the timestamp. */
    boolean isDroppedAt(long timestamp) {
        return dropped != null && timestamp <= dropped.droppedTime;
    }
}
