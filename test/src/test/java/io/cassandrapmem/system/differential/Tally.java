package io.cassandrapmem.system.differential;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.TreeMap;

/**
 * Counts what a run has compared, to detect a run that proves little: two tables also agree if they refuse every
 * statement or hold no rows. Not thread-safe.
 */
final class Tally {
    private final Map<String, Integer> errors = new TreeMap<>();
    private int statements;
    private int reads;
    private int readsWithRows;
    private long rows;

    void count(Step step, Answer answer) {
        statements++;
        rows += answer.rows().size();
        if (step instanceof Step.Read) {
            reads++;
            readsWithRows += answer.rows().isEmpty() ? 0 : 1;
        }
        if (answer.error() != null) {
            errors.merge(answer.error().getMessage().replaceAll("\\d+", "N"), 1, Integer::sum);
        }
    }

    void assertSubstantial() {
        assertThat(failures()).as("errors: %s", errors).isLessThan(statements / 10);
        assertThat(readsWithRows).as("reads that found rows").isGreaterThan(reads / 4);
    }

    private int failures() {
        return errors.values().stream().mapToInt(Integer::intValue).sum();
    }

    @Override
    public String toString() {
        return "%d statements, of which %d failed on stock too; %d of %d reads found rows, %d in all"
                        .formatted(statements, failures(), readsWithRows, reads, rows)
                + errors.toString().replace(", ", "\n");
    }
}
