package io.cassandrapmem.storage.partition;

import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;

/** The slices and columns of a partition that a read returns, and their direction. Immutable. */
public final class ReadSelection {
    final Slices slices;
    final ColumnFilter columns;
    public final boolean reversed;

    public ReadSelection(Slices slices, ColumnFilter columns, boolean reversed) {
        this.slices = slices;
        this.columns = columns;
        this.reversed = reversed;
    }
}
