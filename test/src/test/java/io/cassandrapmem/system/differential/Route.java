package io.cassandrapmem.system.differential;

import java.util.Locale;

/** How a statement is sent to the node. Only a prepared statement can take the short path. */
enum Route {
    TEXT,
    PREPARED_V5,
    PREPARED_V4;

    /** Each statement of a batch may need to be prepared, so longer batches are sent as text. */
    private static final int MOST_PREPARED_STATEMENTS = 8;

    /** Cycles through the routes as {@code turn} rises, but substitutes another route if the step cannot use one. */
    static Route of(int turn, Step step) {
        if (!(step instanceof Step.Read || step instanceof Step.Write)
                || step.cql().statementsOfBatch().size() > MOST_PREPARED_STATEMENTS) {
            return TEXT;
        }
        // Protocol version 4 cannot send the simulated time, so the node would use the real clock. That clock may tick
        // between the statements on the two tables. Also, an earlier search of a legacy index has already removed the
        // entries that had expired by the simulated time, which is later.
        String text = step.cql().text().toUpperCase(Locale.ROOT);
        boolean needsClock = text.contains("TTL") || text.endsWith("ALLOW FILTERING");
        Route route = values()[turn % values().length];
        return route == PREPARED_V4 && needsClock ? PREPARED_V5 : route;
    }
}
