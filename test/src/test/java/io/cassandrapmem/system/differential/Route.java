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
        // Version 4 cannot tell the node what time it is, and the real clock may tick between the twins.
        boolean needsClock = step.cql().text().toUpperCase(Locale.ROOT).contains("TTL");
        Route route = values()[turn % values().length];
        return route == PREPARED_V4 && needsClock ? PREPARED_V5 : route;
    }
}
