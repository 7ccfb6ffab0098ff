package io.cassandrapmem.maintenance;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.Ordering;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.memtable.HeapMemtable;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.compaction.CompactionInfo;
import org.apache.cassandra.db.compaction.CompactionInterruptedException;
import org.apache.cassandra.db.compaction.CompactionManager;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.io.FSError;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.utils.NoSpamLogger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The one thread that moves the SSTables of pmem tables, from ALTER, streaming or import, into their heaps. */
public final class Absorber {
    private static final Logger LOG = LoggerFactory.getLogger(Absorber.class);
    private static final NoSpamLogger RARE_LOG = NoSpamLogger.getLogger(LOG, 10, TimeUnit.MINUTES);
    private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

    private final Worker worker = new Worker("PmemAbsorb", IDLE_NANOS, () -> false, this::round);
    /** The tables whose last attempt failed rest for a while. */
    private final Cache<TableId, Boolean> resting =
            CacheBuilder.newBuilder().expireAfterWrite(1, TimeUnit.MINUTES).build();

    public void start() {
        worker.start();
    }

    public void stop() {
        worker.stop();
    }

    /**
     * Absorbs all of a table's SSTables on the calling thread, also after a spill.
     *
     * @throws IllegalStateException if some must stay, and says why
     */
    public void absorb(ColumnFamilyStore table) {
        for (awaitSpills(table); !table.getLiveSSTables().isEmpty(); awaitSpills(table)) {
            if (!(table.getCurrentMemtable() instanceof HeapMemtable) || worker.isStopping()) {
                throw new IllegalStateException(table.metadata() + " is not in a heap, or the node is draining.");
            }
            HeapMemtable memtable = (HeapMemtable) table.getCurrentMemtable();
            memtable.standing().setSpilled(false);
            if (!absorbOne(memtable, () -> !worker.isStopping(), obstacle -> {
                throw new IllegalStateException(obstacle);
            })) {
                LockSupport.parkNanos(IDLE_NANOS);
            }
        }
    }

    private static void awaitSpills(ColumnFamilyStore table) {
        List<Memtable> flushing = table.getTracker().getView().flushingMemtables;
        table.forceBlockingFlush(ColumnFamilyStore.FlushReason.USER_FORCED);
        if (!Collections.disjoint(flushing, table.getTracker().getView().flushingMemtables)) {
            throw new IllegalStateException(
                    "A flush of " + table.metadata() + " has failed. Restart the node to finish it.");
        }
    }

    /** How much of a table's SSTables is left to absorb. */
    public static long bytesToRead(ColumnFamilyStore table) {
        long readBytes = CompactionManager.instance.active.getCompactions().stream()
                .filter(Progress.class::isInstance)
                .map(CompactionInfo.Holder::getCompactionInfo)
                .filter(info -> info.getTableMetadata().id.equals(table.metadata.id)
                        && !info.getSSTables().isEmpty())
                .mapToLong(CompactionInfo::getCompleted)
                .sum();
        return Math.max(
                0,
                table.getLiveSSTables().stream()
                                .mapToLong(SSTableReader::uncompressedLength)
                                .sum()
                        - readBytes);
    }

    private boolean round() {
        boolean more = false;
        for (HeapMemtable memtable : HeapMemtable.current()) {
            TableId id = memtable.metadata().id;
            try {
                more |= !memtable.standing().isSpilled()
                        && resting.getIfPresent(id) == null
                        && absorbOne(memtable, worker::pace, obstacle -> RARE_LOG.info("{}", obstacle));
            } catch (CompactionInterruptedException e) {
                LOG.info("Stopped absorbing an SSTable of {}", memtable.metadata());
            } catch (RuntimeException | AssertionError | FSError e) {
                resting.put(id, true);
                LOG.error(
                        "Cannot absorb an SSTable of {}. It stays in use, and will be tried again.",
                        memtable.metadata(),
                        e);
            }
        }
        return more;
    }

    /** Returns whether it did. The smallest goes first, which soonest spares reads an SSTable. */
    private static boolean absorbOne(HeapMemtable memtable, BooleanSupplier pace, Consumer<String> obstacles) {
        ColumnFamilyStore table = memtable.table();
        if (table.getLiveSSTables().isEmpty() || memtable.standing().gate.isPaused() || !memtable.settle()) {
            return false;
        }
        List<SSTableReader> sstables = Ordering.from(SSTableReader.sizeComparator)
                .sortedCopy(table.getTracker().getUncompacting());
        Optional<String> firstObstacle = Optional.empty();
        for (SSTableReader sstable : sstables) {
            Absorption absorption = new Absorption(memtable, sstable);
            Optional<String> obstacle = obstacle(sstable, absorption)
                    .map(reason -> sstable.getFilename() + " stays out of the heap: " + reason + ".");
            if (obstacle.isEmpty() && absorption.run(pace)) {
                LOG.info("Absorbed {}", sstable.getFilename());
                return true;
            }
            firstObstacle = firstObstacle.or(() -> obstacle);
        }
        firstObstacle.ifPresent(obstacles);
        return false;
    }

    private static Optional<String> obstacle(SSTableReader sstable, Absorption absorption) {
        if (sstable.isPendingRepair()) {
            return Optional.of("an incremental repair is not done with it");
        }
        if (sstable.isMarkedSuspect()) {
            return Optional.of("it is damaged; run nodetool scrub");
        }
        if (absorption.needBytes() > absorption.roomBytes()) {
            return Optional.of("it needs about " + Sizes.format(absorption.needBytes()) + ", and the heap can spare "
                    + Sizes.format(absorption.roomBytes()));
        }
        return Optional.empty();
    }
}
