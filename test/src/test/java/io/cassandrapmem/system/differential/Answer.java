package io.cassandrapmem.system.differential;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.ProtocolVersion;
import com.datastax.oss.driver.api.core.cql.BatchStatement;
import com.datastax.oss.driver.api.core.cql.BatchType;
import com.datastax.oss.driver.api.core.cql.BoundStatement;
import com.datastax.oss.driver.api.core.cql.BoundStatementBuilder;
import com.datastax.oss.driver.api.core.cql.DefaultBatchType;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.cql.Statement;
import com.datastax.oss.driver.api.core.servererrors.CoordinatorException;
import com.datastax.oss.driver.api.core.servererrors.QueryValidationException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * A node's answer to a statement: the rows received, as raw bytes, and any error that ended the statement.
 *
 * @param error null if the statement succeeded
 */
record Answer(List<List<ByteBuffer>> rows, CoordinatorException error) {
    static Answer to(Step step, Twins.Side side, String keyspace, ConsistencyLevel consistency, CqlSession session) {
        return to(
                step,
                session,
                true,
                () -> SimpleStatement.builder(textOf(step.cql(), side.table(), side))
                        .setKeyspace(keyspace)
                        .setConsistencyLevel(consistency)
                        .addPositionalValues(step.cql().values().toArray())
                        .build());
    }

    /**
     * A batch with an even number of statements is sent as a BATCH message, and any other as one prepared statement.
     *
     * @param schemaVersion added to the text, so that the driver reuses no statement prepared under an older schema
     */
    static Answer toPrepared(
            Step step,
            Twins.Side side,
            String keyspace,
            ConsistencyLevel consistency,
            int schemaVersion,
            CqlSession session) {
        Function<Fragment, BoundStatement> bind = cql -> {
            String text = textOf(cql, keyspace + "." + side.table(), side) + " /* " + schemaVersion + " */";
            BoundStatementBuilder bound = session.prepare(text).boundStatementBuilder();
            for (int i = 0; i < cql.values().size(); i++) {
                bound = bound.setBytesUnsafe(i, cql.values().get(i));
            }
            return bound.build();
        };
        List<Fragment> parts = step.cql().statementsOfBatch();
        boolean takesClock = session.getContext().getProtocolVersion().getCode() >= ProtocolVersion.V5.getCode();
        return to(step, session, takesClock, () -> {
            Statement<?> statement = parts.isEmpty() || parts.size() % 2 == 1
                    ? bind.apply(step.cql())
                    : BatchStatement.newInstance(batchTypeOf(step.cql()))
                            .addAll(parts.stream().map(bind).toList());
            return statement.setConsistencyLevel(consistency);
        });
    }

    private static BatchType batchTypeOf(Fragment batch) {
        String word = batch.text().split(" ", 3)[1];
        return word.equals("BATCH") ? DefaultBatchType.LOGGED : DefaultBatchType.valueOf(word);
    }

    private static String textOf(Fragment cql, String table, Twins.Side side) {
        return cql.text().replace("$table", table).replace("$memtable", side.memtable());
    }

    private static Statement<?> withOptions(Statement<?> statement, Step step, boolean takesClock) {
        if (step instanceof Step.Read read) {
            return statement
                    .setPageSize(read.pageRows())
                    .setNowInSeconds(takesClock ? read.nowSeconds() : Statement.NO_NOW_IN_SECONDS);
        }
        if (step instanceof Step.Write write) {
            return statement
                    .setQueryTimestamp(write.timestamp() == null ? Statement.NO_DEFAULT_TIMESTAMP : write.timestamp())
                    .setNowInSeconds(takesClock ? write.nowSeconds() : Statement.NO_NOW_IN_SECONDS);
        }
        return statement;
    }

    private static Answer to(Step step, CqlSession session, boolean takesClock, Supplier<Statement<?>> made) {
        int mostPages = step instanceof Step.Read read ? read.mostPages() : 1;
        List<List<ByteBuffer>> rows = new ArrayList<>();
        try {
            Statement<?> statement = withOptions(made.get(), step, takesClock);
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

    /** Whether the statement was valid, but the node failed while executing it. */
    boolean isBreakdown() {
        return error != null && !(error instanceof QueryValidationException);
    }

    /** Whether the rows and the classes of the errors are equal. Error messages are ignored, as they name the table. */
    boolean matches(Answer other) {
        return rows.equals(other.rows) && errorKind().equals(other.errorKind());
    }

    boolean startsWithRowsOf(Answer other) {
        return commonRows(other) == other.rows.size();
    }

    /** Summarises this answer, and shows its first row that differs from {@code other}. */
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
