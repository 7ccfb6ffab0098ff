package io.cassandrapmem.node.shortpath;

import java.nio.ByteBuffer;
import org.apache.cassandra.cql3.Constants;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.UpdateParameters;
import org.apache.cassandra.cql3.statements.ModificationStatement;
import org.apache.cassandra.cql3.statements.UpdateStatement;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.utils.BulkIterator;
import org.apache.cassandra.utils.btree.BTree;
import org.apache.cassandra.utils.btree.UpdateFunction;

/**
 * Builds the row of a statement that only sets plain columns. The place of each cell in the row is known in advance, so
 * the cells need none of the sorting and reconciling that Cassandra's row builder does. Cassandra's operations still
 * bind and validate the values.
 *
 * <p>Each row needs a new instance. Not thread-safe.
 */
final class PlainRowParameters extends UpdateParameters {
    private final long timestamp;
    private final long nowSecond;
    private final int ttl;
    /** In the order of the updated columns. The cell of a column whose value is unset stays null. */
    private final Object[] cells;

    private Clustering<?> clustering = Clustering.EMPTY;
    private LivenessInfo marker = LivenessInfo.EMPTY;
    /** What {@link BTreeRow} calls its minimum deletion time, which is the lowest value if the row has a tombstone. */
    private long firstDeletionSecond = Cell.MAX_DELETION_TIME;

    /** The statement must be one that this class {@linkplain #canBuild can build}. */
    PlainRowParameters(
            ModificationStatement cql,
            ClientState client,
            QueryOptions options,
            long timestamp,
            long nowSecond,
            int ttl) {
        super(cql.metadata, cql.updatedColumns(), client, options, timestamp, nowSecond, ttl, null);
        this.timestamp = timestamp;
        this.nowSecond = nowSecond;
        this.ttl = ttl;
        this.cells = new Object[updatedColumns.regulars.size()];
    }

    static boolean canBuild(ModificationStatement cql) {
        return cql instanceof UpdateStatement
                && !cql.metadata.isCompactTable()
                && !cql.updatesStaticRow()
                && cql.getRegularOperations().size()
                        == cql.updatedColumns().regulars.size()
                && cql.getRegularOperations().stream().allMatch(Constants.Setter.class::isInstance);
    }

    @Override
    public <V> void newRow(Clustering<V> ofRow) {
        clustering = ofRow;
    }

    @Override
    public void addPrimaryKeyLivenessInfo() {
        marker = LivenessInfo.create(timestamp, ttl, nowSecond);
        firstDeletionSecond = Math.min(firstDeletionSecond, marker.localExpirationTime());
    }

    @Override
    public Cell<?> addCell(ColumnMetadata column, ByteBuffer value) {
        Guardrails.columnValueSize.guard(value.remaining(), column.name.toString(), false, clientState);
        return add(
                ttl == Cell.NO_TTL
                        ? BufferCell.live(column, timestamp, value)
                        : BufferCell.expiring(column, timestamp, ttl, nowSecond, value));
    }

    @Override
    public void addTombstone(ColumnMetadata column) {
        add(BufferCell.tombstone(column, timestamp, nowSecond));
    }

    private BufferCell add(BufferCell cell) {
        cells[updatedColumns.regulars.simpleIdx(cell.column())] = cell;
        firstDeletionSecond =
                Math.min(firstDeletionSecond, cell.isTombstone() ? Long.MIN_VALUE : cell.localDeletionTime());
        return cell;
    }

    @Override
    public Row buildRow() {
        int count = 0;
        for (Object cell : cells) {
            if (cell != null) {
                cells[count++] = cell;
            }
        }
        try (BulkIterator<Object> sorted = BulkIterator.of(cells)) {
            Object[] tree = BTree.build(sorted, count, UpdateFunction.noOp());
            return BTreeRow.create(clustering, marker, Row.Deletion.LIVE, tree, firstDeletionSecond);
        }
    }
}
