package io.cassandrapmem.storage.format;

import java.util.List;
import java.util.stream.Stream;
import org.apache.cassandra.schema.ColumnMetadata;

/**
 * Maps each column of a SELECT to its place in a stored row, so that {@link ProjectedRows} can copy values into a
 * response without creating Cassandra's row and cell objects. Immutable.
 *
 * <p>The values of a row are located through <b>slots</b>: one for each clustering column, then one for each id of the
 * dictionary, and then one that is always null.
 */
public final class Projection {
    final RowFormat format;
    /**
     * For each selected column, its slot. For a partition key column, the entry is instead {@code ~position}, which is
     * negative.
     */
    final int[] sources;

    /** Whether every stored column is in the schema, and none has ever been dropped. */
    final boolean keepsEveryColumn;

    Projection(RowFormat format, List<ColumnMetadata> selected) {
        this.format = format;
        this.sources = selected.stream().mapToInt(this::sourceOf).toArray();
        this.keepsEveryColumn =
                Stream.of(format.columns).allMatch(column -> column.isInSchema && !column.hasBeenDropped());
    }

    /**
     * Returns the number of slots. The last slot is never filled. It serves the selected columns that are not in the
     * dictionary, to which nothing has been written yet.
     */
    int slots() {
        return format.clusteringSize + format.columns.length + 1;
    }

    private int sourceOf(ColumnMetadata column) {
        if (column.isPrimaryKeyColumn()) {
            return column.isPartitionKey() ? ~column.position() : column.position();
        }
        int id = 0;
        while (id < format.columns.length && !format.columns[id].metadata.name.equals(column.name)) {
            id++;
        }
        return format.clusteringSize + id;
    }
}
