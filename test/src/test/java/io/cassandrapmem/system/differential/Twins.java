package io.cassandrapmem.system.differential;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import io.cassandrapmem.system.Cql;
import io.cassandrapmem.system.Memtable;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Two tables with the same schema: the subject on the pmem memtable, and the reference on a stock memtable. Not
 * thread-safe.
 */
final class Twins {
    static final String KEYSPACE = "twins";
    private static final int SHOWN_STEPS = 5;
    private static final int SHOWN_CHARACTERS = 3000;

    /** Where the tables are, and which node coordinates a step, at which consistency level. */
    record Target(String keyspace, Function<Step, Cql> coordinator, Function<Step, ConsistencyLevel> level) {}

    record Side(String table, String memtable) {}

    final Side subject;
    final Side reference;
    private final Target target;
    private final Table table;
    private final Tally tally;
    private final String replay;
    private final Deque<Step> lastChanges = new ArrayDeque<>();
    private int steps;
    private int schemaVersion;

    /** @param replay instructions for repeating the run, which are included in a failure's message */
    Twins(Cql cql, Table table, Tally tally, String replay) {
        this(new Target(KEYSPACE, step -> cql, step -> ConsistencyLevel.ONE), table, tally, replay);
    }

    Twins(Target target, Table table, Tally tally, String replay) {
        this.subject = new Side(table.name() + "_subject", Memtable.PMEM);
        this.reference = new Side(table.name() + "_reference", Memtable.STOCK);
        this.target = target;
        this.table = table;
        this.tally = tally;
        this.replay = replay;
    }

    /**
     * Runs a step on both tables. If they disagree, throws an {@link AssertionError} with both answers, the schema and
     * the latest changes.
     */
    void run(Step step) {
        steps++;
        schemaVersion += step instanceof Step.Read || step instanceof Step.Write ? 0 : 1;
        Answer expected = runOn(reference, step);
        Answer actual = step instanceof Step.TypeChange ? expected : runOn(subject, step);
        if (!isAcceptable(step, expected, actual)) {
            throw new AssertionError(report(step, expected, actual));
        }
        tally.count(step, expected);
        if (!(step instanceof Step.Read)) {
            lastChanges.add(step);
            if (lastChanges.size() > SHOWN_STEPS) {
                lastChanges.remove();
            }
        }
    }

    /** Runs a step on a further table with the twins' schema. */
    void runOnThird(Side third, Step step) {
        Answer answer = runOn(third, step);
        if (step instanceof Step.TableChange && answer.error() != null) {
            throw new AssertionError(answer.error() + " " + context(step));
        }
    }

    /** Returns how the latest step was sent. */
    Route routeOf(Step step) {
        return Route.of(steps, step);
    }

    Answer runOn(Side side, Step step) {
        Cql cql = target.coordinator.apply(step);
        ConsistencyLevel level = target.level.apply(step);
        try {
            return switch (routeOf(step)) {
                case TEXT -> Answer.to(step, side, target.keyspace, level, cql.session());
                case PREPARED_V5 -> Answer.toPrepared(step, side, target.keyspace, level, schemaVersion, cql.session());
                case PREPARED_V4 ->
                    Answer.toPrepared(
                            step,
                            side,
                            target.keyspace,
                            level,
                            schemaVersion,
                            cql.v4().session());
            };
        } catch (RuntimeException e) {
            throw new AssertionError(side.table + " gave no answer. " + context(step), e);
        }
    }

    private static boolean isAcceptable(Step step, Answer expected, Answer actual) {
        if (step instanceof Step.Read) {
            // If stock fails in the middle of a read, the subject may return more rows, but must begin with stock's
            // rows.
            return actual.matches(expected) || (expected.isBreakdown() && actual.startsWithRowsOf(expected));
        }
        return actual.matches(expected) && (step instanceof Step.Write || actual.error() == null);
    }

    private String report(Step step, Answer expected, Answer actual) {
        return """
                The twins disagree, or a schema change failed.
                %s: %s
                %s: %s
                %s""".formatted(
                        reference.memtable,
                        expected.describeAgainst(actual),
                        subject.memtable,
                        actual.describeAgainst(expected),
                        context(step));
    }

    private String context(Step step) {
        return """
                Step %d, as %s: %s
                Schema: %s
                %s
                The last changes before it:
                %s
                %s""".formatted(
                steps,
                routeOf(step),
                show(step),
                table.definition(),
                table.userTypes().stream().map(Type.UserType::definition).toList(),
                lastChanges.stream().map(Twins::show).collect(Collectors.joining("\n")),
                replay);
    }

    private static String show(Step step) {
        String text = step.toString();
        return text.length() <= SHOWN_CHARACTERS ? text : text.substring(0, SHOWN_CHARACTERS) + " ...";
    }
}
