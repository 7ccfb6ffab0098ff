package io.cassandrapmem.storage.format;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;

/**
 * Where each column of a SELECT lies in stored rows, so that they can go into a response without becoming objects on the
 * way. Immutable.
 *
 * <p>A row's values are gathered in <b>slots</b>: one for each clustering column, and then one for each id of the dictionary.
 */
public final class Projection {
    final RowFormat format;
    final BoundColumn[] columns;
    final int clusteringSize;
    /** For each selected column its slot or, for a part of the partition key, the complement of its position. */
    final int[] sources;

    private Projection(RowFormat format, BoundColumn[] columns, List<ColumnMetadata> selected) {
        this.format = format;
        this.columns = columns;
        this.clusteringSize = format.metadata().comparator.size();
        this.sources = selected.stream().mapToInt(this::sourceOf).toArray();
    }

    /** Empty unless every cell that the table has ever stored is one value of one row. */
    static Optional<Projection> of(RowFormat format, BoundColumn[] columns, List<ColumnMetadata> selected) {
        TableMetadata table = format.metadata();
        boolean isPlain = !table.isCounter()
                && !table.isView()
                && !table.isCompactTable()
                && Stream.of(columns).allMatch(column -> column.metadata.isRegular() && column.metadata.isSimple())
                && Stream.of(columns).mapToInt(column -> column.rank).distinct().count() == columns.length;
        return isPlain ? Optional.of(new Projection(format, columns, selected)) : Optional.empty();
    }

    /** The slots of a row. The last is never filled: it stands for the columns that nothing has been written to yet. */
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
