package io.cassandrapmem.node.shortpath;

import io.cassandrapmem.node.shortpath.coordinator.ClientCall;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.filter.DataLimits;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.jspecify.annotations.Nullable;

/**
 * The limits of a SELECT's first page. The short path's own code makes no paging state, so that code serves a first
 * page only if the page is also the last. Immutable.
 */
final class FirstPage {
    /** A result with this many rows needs a paging state. {@link DataLimits#NO_LIMIT} if no result does. */
    final int fullRows;
    /** The statement's LIMIT or the size of the page, whichever is less. */
    final int limitRows;

    private FirstPage(int fullRows, int limitRows) {
        this.fullRows = fullRows;
        this.limitRows = limitRows;
    }

    /** Returns null if the client asks for a later page, or for a page size that a guardrail would report. */
    static @Nullable FirstPage of(SelectStatement select, ClientCall call) {
        if (call.options.getPagingState() != null) {
            return null;
        }
        int userLimit = select.getLimit(call.options);
        int pageSize = call.options.getPageSize();
        if (pageSize <= 0 || userLimit <= pageSize) {
            return new FirstPage(DataLimits.NO_LIMIT, userLimit);
        }
        return Guardrails.pageSize.triggersOn(pageSize, call.client()) ? null : new FirstPage(pageSize, pageSize);
    }
}
