package io.cassandrapmem.node.metrics;

import com.codahale.metrics.Timer;
import com.google.common.base.Strings;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.job.Jobs;
import io.cassandrapmem.node.maintenance.FillMonitor;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** The figures of one heap. Has no mutable state: any thread may read the figures, which are computed on each read. */
public final class HeapFigures {
    static final List<Figure<HeapFigures>> ALL = List.of(
            Figure.text("name", of -> of.settings.name),
            Figure.text("directory", of -> of.heap.location()),
            Figure.text("medium", of -> of.heap.kind().toString()),
            Figure.text("durability", of -> of.settings.durability.toString()),
            Figure.flag(
                    "takes_writes",
                    of -> of.heap.takesWrites() && !of.source.throttle().isRefusing()),
            Figure.text("refuses_writes_because", HeapFigures::whyRefusing),
            Figure.bigint("refused_writes", of -> of.source.throttle().refusedWrites()),
            Figure.integer(
                    "failed_jobs",
                    of -> JobFigures.countFailed(
                            of.jobs, subject -> subject.heapName().equals(of.settings.name))),
            Figure.bigint("damage_reports", of -> of.jobs.damageReports()),
            Figure.flag("disk_copy", of -> of.settings.diskCopy),
            Figure.flag("saved", of -> of.source.isSaved()),
            Figure.flag("save_failed", of -> of.source.hasFailedToSave()),
            Figure.flag("lacks_room_to_save", of -> of.source.lacksRoomToSave()),
            Figure.flag("awaits_refill", of -> of.source.awaitsRefill()),
            Figure.text("tables_to_repair", of -> Strings.emptyToNull(String.join(", ", of.source.tablesToRepair()))),
            Figure.integer("repairs_due", of -> of.source.tablesToRepair().size()),
            Figure.bigint("open_millis", of -> of.openMillis),
            Figure.bigint("capacity_bytes", of -> of.source.sizeBytes()),
            Figure.bigint("usable_bytes", of -> of.heap.usableBytes()),
            Figure.bigint("used_bytes", of -> of.heap.usedBytes()),
            Figure.bigint("fragmented_bytes", HeapFigures::fragmentedBytes),
            Figure.bigint("free_bytes", of -> of.heap.freeBytes()),
            Figure.integer("shards", of -> of.heap.shardCount()),
            Figure.ratio("shard_imbalance", HeapFigures::shardImbalance),
            Figure.bigint("commits", of -> of.timers.commits.getCount()),
            Figure.bigint("commit_p50_micros", of -> micros(of.timers.commits, 0.5)),
            Figure.bigint("commit_p99_micros", of -> micros(of.timers.commits, 0.99)),
            Figure.bigint("syncs", of -> of.timers.syncs.getCount()),
            Figure.bigint("sync_p50_micros", of -> micros(of.timers.syncs, 0.5)),
            Figure.bigint("sync_p99_micros", of -> micros(of.timers.syncs, 0.99)));

    final HeapSettings settings;
    private final Heap heap;
    private final long openMillis;
    private final HeapTimers timers;

    private final Jobs jobs;
    private final Source source;

    /** The state that the node keeps about a heap, outside the heap itself. */
    public interface Source {
        FillMonitor throttle();

        /** Returns whether a drain has saved a copy of the heap, and the copy still exists. */
        boolean isSaved();

        boolean hasFailedToSave();

        /** Returns whether a drain should save the heap, and would find too little disk space. */
        boolean lacksRoomToSave();

        /** Returns the configured size, or the size that a resize has set since. */
        long sizeBytes();

        /**
         * Returns whether the heap started empty, and the node has not yet joined the cluster with the heap refilled.
         */
        boolean awaitsRefill();

        /** Returns the tables that still need a full repair because the heap started empty. */
        List<String> tablesToRepair();
    }

    public HeapFigures(HeapSettings settings, Heap heap, long openMillis, HeapTimers timers, Jobs jobs, Source source) {
        this.jobs = jobs;
        this.source = source;
        this.settings = settings;
        this.heap = heap;
        this.openMillis = openMillis;
        this.timers = timers;
    }

    private @Nullable String whyRefusing() {
        if (heap.takesWrites()) {
            return source.throttle().isRefusing() ? "it is full" : null;
        }
        return heap.stopCause()
                .map(cause -> "it has stopped: " + cause.getMessage())
                .orElse("the node is drained");
    }

    private long fragmentedBytes() {
        return Math.max(0, perShard(Shard::ownedBytes).sum() - heap.usedBytes());
    }

    /** Returns the used bytes of the fullest shard divided by the average, or 1 for an empty heap. */
    private double shardImbalance() {
        LongSummaryStatistics used = perShard(Shard::usedBytes).summaryStatistics();
        return used.getSum() == 0 ? 1 : used.getMax() / used.getAverage();
    }

    private LongStream perShard(ToLongFunction<Shard> figure) {
        return IntStream.range(0, heap.shardCount()).mapToObj(heap::shard).mapToLong(figure);
    }

    /**
     * Returns a quantile in microseconds, or null if it is zero, as it is without recent samples. Cassandra's timers
     * record microseconds, and the weight of their samples decays with a half-life of a minute.
     */
    private static @Nullable Long micros(Timer timer, double quantile) {
        long micros = Math.round(timer.getSnapshot().getValue(quantile));
        return micros == 0 ? null : micros;
    }
}
