package io.cassandrapmem.system.differential;

import java.util.Locale;

/** How a statement gets to the node. Only a prepared one can take the short path. */
enum Route {
    TEXT,
    PREPARED_V5,
    PREPARED_V4;

    /** Takes the routes in turn, as far as they suit the step. */
    static Route of(int turn, Step step) {
        // A batch is slow to prepare, and never takes the short path.
        if (!(step instanceof Step.Read || step instanceof Step.Write)
                || step.cql().text().startsWith("BEGIN")) {
            return TEXT;
        }
        // Version 4 cannot tell the node what time it is. The real clock may tick between the twins, and a search of a
        // legacy index has already dropped the entries that had expired by the table's own, later time.
        String text = step.cql().text().toUpperCase(Locale.ROOT);
        boolean needsClock = text.contains("TTL") || text.endsWith("ALLOW FILTERING");
        Route route = values()[turn % values().length];
        return route == PREPARED_V4 && needsClock ? PREPARED_V5 : route;
    }
}
