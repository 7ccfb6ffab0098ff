package io.cassandrapmem.system.differential;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.cql.SimpleStatementBuilder;
import com.datastax.oss.driver.api.core.servererrors.CoordinatorException;
import com.datastax.oss.driver.api.core.servererrors.QueryValidationException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * What a node made of a statement: rows as raw bytes, then perhaps an error in place of the next page.
 *
 * @param error null if there was none
 */
record Answer(List<List<ByteBuffer>> rows, CoordinatorException error) {
    static Answer to(Step step, Twins.Side side, String keyspace, ConsistencyLevel consistency, CqlSession session) {
        String text = step.cql().text().replace("$table", side.table()).replace("$memtable", side.memtable());
        SimpleStatementBuilder statement = SimpleStatement.builder(text)
                .setKeyspace(keyspace)
                .setConsistencyLevel(consistency)
                .addPositionalValues(step.cql().values().toArray());
        int mostPages = 1;
        if (step instanceof Step.Read read) {
            statement.setNowInSeconds(read.nowSeconds()).setPageSize(read.pageRows());
            mostPages = read.mostPages();
        } else if (step instanceof Step.Write write) {
            statement.setNowInSeconds(write.nowSeconds());
            if (write.timestamp() != null) {
                statement.setQueryTimestamp(write.timestamp());
            }
        }
        return to(statement.build(), mostPages, session);
    }

    private static Answer to(SimpleStatement statement, int mostPages, CqlSession session) {
        List<List<ByteBuffer>> rows = new ArrayList<>();
        try {
            ByteBuffer next = null;
            int pages = 0;
            do {
                ResultSet page = session.execute(statement.setPagingState(next));
                for (int left = page.getAvailableWithoutFetching(); left > 0; left--) {
                    rows.add(bytesOf(page.one()));
                }
                next = page.getExecutionInfo().getPagingState();
            } while (next != null && ++pages < mostPages);
            return new Answer(rows, null);
        } catch (CoordinatorException e) {
            return new Answer(rows, e);
        }
    }

    /** Whether the node failed at a statement that it had accepted. */
    boolean isBreakdown() {
        return error != null && !(error instanceof QueryValidationException);
    }

    /** Messages are left out, as they name the table. */
    boolean matches(Answer other) {
        return rows.equals(other.rows) && errorKind().equals(other.errorKind());
    }

    boolean startsWithRowsOf(Answer other) {
        return commonRows(other) == other.rows.size();
    }

    /** This answer in brief, with its first row that is not the other's. */
    String describeAgainst(Answer other) {
        int row = commonRows(other);
        return rows.size() + " rows"
                + (error == null ? "" : ", then " + error)
                + (row < rows.size() ? "; row " + row + " is " + Bytes.show(rows.get(row)) : "");
    }

    private int commonRows(Answer other) {
        int limit = Math.min(rows.size(), other.rows.size());
        return IntStream.range(0, limit)
                .filter(i -> !rows.get(i).equals(other.rows.get(i)))
                .findFirst()
                .orElse(limit);
    }

    private String errorKind() {
        return error == null ? "" : error.getClass().getName();
    }

    private static List<ByteBuffer> bytesOf(Row row) {
        return IntStream.range(0, row.size()).mapToObj(row::getBytesUnsafe).toList();
    }
}
