package io.cassandrapmem.storage.format;

import java.util.Arrays;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.DroppedColumn;
import org.apache.cassandra.schema.TableMetadata;
import org.jspecify.annotations.Nullable;

/**
 * An entry of a {@link ColumnDictionary}, resolved against one version of the table's schema. It holds what a decoder
 * needs to know about the column, so that no row has to look that up. Immutable.
 */
final class BoundColumn {
    final ColumnMetadata metadata;

    /** The size of each of the column's values, or {@link StoredColumn#VARIABLE_WIDTH}. */
    final int widthBytes;

    /**
     * The column's position among the dictionary's columns, in Cassandra's column order. Entries that compare as equal
     * in that order, such as two with the same name and different widths, have the same rank.
     */
    final int rank;

    /**
     * Whether the schema has a column of this name. False for a dropped column that has not been added again, even if
     * some of its cells are newer than the DROP.
     */
    final boolean isInSchema;

    /** Null if no column of this name has been dropped. */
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

    boolean hasBeenDropped() {
        return dropped != null;
    }

    /** Returns whether a DROP of this column removed the data that has this write timestamp. */
    boolean isDroppedAt(long timestamp) {
        return dropped != null && timestamp <= dropped.droppedTime;
    }
}
