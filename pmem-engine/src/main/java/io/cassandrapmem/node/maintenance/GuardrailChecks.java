package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.node.table.FlushGuardrails;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTables;
import java.util.concurrent.TimeUnit;

/**
 * Runs the {@link FlushGuardrails} over recently written partitions, in place of the flushes that a heap never has. A
 * check has a thread of its own, because one large partition can take minutes to read. Only that thread uses the state.
 */
public final class GuardrailChecks {
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long LEAST_REST_NANOS = TimeUnit.MINUTES.toNanos(1);
    private static final int REST_FACTOR = 100;

    private final PmemTables tables;
    private final Worker worker = new Worker("PmemGuardrails", IDLE_NANOS, () -> 1, this::round);
    private long dueNanos = System.nanoTime() + LEAST_REST_NANOS;

    public GuardrailChecks(PmemTables tables) {
        this.tables = tables;
    }

    public void start() {
        tables.guardrails.followSettings();
        worker.start();
    }

    public void stop() {
        worker.stop();
    }

    private boolean round() {
        tables.guardrails.followSettings();
        long startNanos = System.nanoTime();
        if (startNanos - dueNanos >= 0) {
            for (HeapMemtable memtable : tables.writable()) {
                memtable.table()
                        .guardrails
                        .attempt(() -> tables.guardrails.checkWritten(memtable.generation(), worker::pace));
            }
            long endNanos = System.nanoTime();
            dueNanos = endNanos + Math.max(LEAST_REST_NANOS, REST_FACTOR * (endNanos - startNanos));
        }
        return false;
    }
}
