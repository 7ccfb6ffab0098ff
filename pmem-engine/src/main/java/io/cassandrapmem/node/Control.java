package io.cassandrapmem.node;

import io.cassandrapmem.maintenance.Absorber;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.metrics.Metrics;
import io.cassandrapmem.overlay.Pause;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.FBUtilities;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The engine's MBean. Only exceptions of the JDK leave it, so that any JMX client can read them. */
public final class Control implements ControlMBean {
    private static final Logger LOG = LoggerFactory.getLogger(Control.class);

    private final Absorber absorber;
    private final Metrics metrics;

    Control(Absorber absorber, Metrics metrics) {
        this.metrics = metrics;
        this.absorber = absorber;
    }

    @Override
    public List<String> getTables() {
        return HeapMemtable.current().stream().map(Control::nameOf).sorted().collect(Collectors.toList());
    }

    @Override
    public List<Map<String, @Nullable Object>> getHeapFigures() {
        return metrics.ofHeaps();
    }

    @Override
    public List<Map<String, @Nullable Object>> getTableFigures() {
        return metrics.ofTables();
    }

    @Override
    public void spill(String table) {
        run("spill", table, memtable -> {
            memtable.requireDiskToSpill();
            // An absorb that is under way would otherwise leave some rows in the next generation.
            try (Pause pause = memtable.standing().gate.pause()) {
                FBUtilities.waitOnFuture(memtable.spill());
            }
        });
    }

    @Override
    public void absorb(String table) {
        run("absorb", table, memtable -> absorber.absorb(memtable.table()));
    }

    @Override
    public void join() {
        try {
            StorageService.instance.joinRing();
            StorageService.instance.startNativeTransport();
        } catch (IOException | RuntimeException e) {
            LOG.error("Cannot join the ring", e);
            throw new IllegalStateException("Cannot join the ring: " + e.getMessage());
        }
    }

    @Override
    public long bytesToSpill(String table) {
        return HeapMemtable.of(find(table).table()).stream()
                .mapToLong(HeapMemtable::bytesLeftToSpill)
                .sum();
    }

    @Override
    public long bytesToAbsorb(String table) {
        return Absorber.bytesToRead(find(table).table());
    }

    private static void run(String verb, String table, Consumer<HeapMemtable> work) {
        HeapMemtable memtable = find(table);
        try {
            if (StorageService.instance.isShutdown()) {
                throw new IllegalStateException("The node has been drained.");
            }
            work.accept(memtable);
        } catch (RuntimeException e) {
            LOG.error("Cannot {} {}", verb, table, e);
            throw new IllegalStateException("Cannot " + verb + " " + table + ": " + e.getMessage());
        }
    }

    private static HeapMemtable find(String table) {
        return HeapMemtable.current().stream()
                .filter(memtable -> nameOf(memtable).equals(table))
                .findAny()
                .orElseThrow(() -> new IllegalArgumentException(table + " is not a table in a heap."));
    }

    private static String nameOf(HeapMemtable memtable) {
        return memtable.metadata().keyspace + "." + memtable.metadata().name;
    }
}
