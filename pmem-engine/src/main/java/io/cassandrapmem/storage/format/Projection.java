package io.cassandrapmem.storage.format;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;

/**
 * Maps each column of a SELECT to its place in a stored row, so that {@link ProjectedRows} can copy values into a
 * response without creating Cassandra's row and cell objects. Immutable.
 *
 * <p>The values of a row are located through <b>slots</b>: one for each clustering column, then one for each id of the
 * dictionary, and then one that is always null.
 */
public final class Projection {
    final RowFormat format;
    final BoundColumn[] columns;
    final int clusteringSize;
    /**
     * For each selected column, its slot. For a partition key column, the entry is instead {@code ~position}, which is
     * negative.
     */
    final int[] sources;

    private Projection(RowFormat format, BoundColumn[] columns, List<ColumnMetadata> selected) {
        this.format = format;
        this.columns = columns;
        this.clusteringSize = format.metadata().comparator.size();
        this.sources = selected.stream().mapToInt(this::sourceOf).toArray();
    }

    /**
     * Returns empty if the table's rows need more than copying: if it is a counter table, a view or a compact table, or
     * if its dictionary has a static column, a complex column, or two entries for one column.
     */
    static Optional<Projection> of(RowFormat format, BoundColumn[] columns, List<ColumnMetadata> selected) {
        TableMetadata table = format.metadata();
        boolean isPlain = !table.isCounter()
                && !table.isView()
                && !table.isCompactTable()
                && Stream.of(columns).allMatch(column -> column.metadata.isRegular() && column.metadata.isSimple())
                && Stream.of(columns).mapToInt(column -> column.rank).distinct().count() == columns.length;
        return isPlain ? Optional.of(new Projection(format, columns, selected)) : Optional.empty();
    }

    /**
     * Returns the number of slots. The last slot is never filled. It serves the selected columns that are not in the
     * dictionary, to which nothing has been written yet.
     */
    int slots() {
        return clusteringSize + columns.length + 1;
    }

    private int sourceOf(ColumnMetadata column) {
        if (column.isPrimaryKeyColumn()) {
            return column.isPartitionKey() ? ~column.position() : column.position();
        }
        int id = 0;
        while (id < columns.length && !columns[id].metadata.name.equals(column.name)) {
            id++;
        }
        return clusteringSize + id;
    }
}
