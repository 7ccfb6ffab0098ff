package io.cassandrapmem.node.maintenance;

import com.google.common.base.Throwables;
import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.Iterables;
import com.google.common.collect.Multiset;
import com.google.common.collect.Ordering;
import com.google.common.collect.Streams;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.PmemTable;
import io.cassandrapmem.node.table.PmemTables;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.compaction.CompactionInfo;
import org.apache.cassandra.db.compaction.CompactionManager;
import org.apache.cassandra.io.sstable.CorruptSSTableException;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.io.util.ChannelProxy;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves the SSTables of pmem tables into their heaps, one SSTable at a time, on one thread for the whole node. Such
 * SSTables come from an ALTER, streaming or an import, for example.
 *
 * <p>Any thread may call the public methods. Callers share only the concurrent {@link #awaited} set with the worker's
 * thread.
 */
public final class Absorber {
    private static final Logger LOG = LoggerFactory.getLogger(Absorber.class);
    private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private final PmemTables tables;
    private final OutgrownTables outgrown;
    /** The tables that an operator waits for, which are absorbed at full speed. */
    private final Multiset<PmemTable> awaited = ConcurrentHashMultiset.create();

    /**
     * The SSTables in which an absorb has found corrupt data. Cassandra's suspect mark cannot serve instead, because a
     * single I/O error also sets that mark until the next restart. Only the worker's thread uses this set.
     */
    private final Set<SSTableReader> damaged = Collections.newSetFromMap(new WeakHashMap<>());

    /** Only the worker's thread uses this object. */
    private final PartialCopies partialCopies = new PartialCopies();

    /** An absorb does not yield to clients, because their reads are slower until the absorb has ended. */
    private final Worker worker = new Worker("PmemAbsorb", IDLE_NANOS, () -> awaited.isEmpty() ? 0.5 : 1, this::round);

    public Absorber(PmemTables tables) {
        this.tables = tables;
        this.outgrown = new OutgrownTables(tables);
    }

    public void start() {
        worker.start();
    }

    public void stop() {
        worker.stop();
    }

    /**
     * Requests that all of a table's SSTables be absorbed, even if the table was spilled, and waits until they are.
     *
     * @throws IllegalStateException at the first failure; the message gives the reason. The absorb continues in the
     *     background when it can.
     */
    public void absorb(PmemTable table) {
        tables.spiller.complete(table);
        awaited.add(table);
        try {
            table.recall();
            worker.wake();
            while (!table.cfs().getLiveSSTables().isEmpty() || table.record.isSpilled()) {
                if (table.writable().isEmpty() || worker.isStopping() || !table.wantsAbsorb()) {
                    throw new IllegalStateException(
                            table + " has left its heap or was spilled again, or the node is draining.");
                }
                if (table.absorb.problem().isPresent()) {
                    throw table.absorb.failure();
                }
                LockSupport.parkNanos(POLL_NANOS);
            }
        } finally {
            awaited.remove(table);
        }
    }

    /** Returns the uncompressed bytes of a table's SSTables that remain to be absorbed. */
    public static long bytesToRead(ColumnFamilyStore table) {
        long readBytes = CompactionManager.instance.active.getCompactions().stream()
                .filter(TaskProgress.class::isInstance)
                .map(CompactionInfo.Holder::getCompactionInfo)
                .filter(info -> info.getTableMetadata().id.equals(table.metadata.id)
                        && !info.getSSTables().isEmpty())
                .mapToLong(CompactionInfo::getCompleted)
                .sum();
        return Math.max(0, uncompressedBytes(table.getLiveSSTables()) - readBytes);
    }

    /**
     * Returns a message with the room that the SSTables need and the room that the heap can spare, or empty if the
     * SSTables fit.
     */
    public static Optional<String> describeShortage(
            Collection<SSTableReader> sstables, Heap heap, HeapSettings settings) {
        return describeShortage(
                sstables.stream()
                        .mapToLong(sstable -> AbsorbTask.needBytes(sstable, settings))
                        .sum(),
                heap);
    }

    private Optional<String> describeShortageOfRest(Collection<SSTableReader> sstables, HeapMemtable memtable) {
        long generation = memtable.generation().number();
        double needBytes = sstables.stream()
                .mapToDouble(sstable -> partialCopies.missingShare(sstable.descriptor, generation)
                        * (double) AbsorbTask.needBytes(sstable, memtable.home().settings()))
                .sum();
        return describeShortage((long) needBytes, memtable.generation().store().heap());
    }

    private static Optional<String> describeShortage(long needBytes, Heap heap) {
        return needBytes <= AbsorbTask.roomBytes(heap)
                ? Optional.empty()
                : Optional.of("its SSTables need about " + Sizes.format(needBytes) + ", and the heap can spare "
                        + Sizes.format(AbsorbTask.roomBytes(heap))
                        + ". They stay in use. Raise the size with `pmemtool resize`, or delete data.");
    }

    static long uncompressedBytes(Iterable<SSTableReader> sstables) {
        return Streams.stream(sstables)
                .mapToLong(SSTableReader::uncompressedLength)
                .sum();
    }

    /**
     * Absorbs at most one SSTable of each table. Returns true if any was absorbed, so that another round follows at
     * once.
     */
    private boolean round() {
        outgrown.review();
        AtomicBoolean absorbedAny = new AtomicBoolean();
        for (PmemTable table : tables.inUse()) {
            Optional<HeapMemtable> target = table.writable()
                    .filter(memtable -> table.wantsAbsorb() && !memtable.isMisplaced())
                    .filter(memtable -> !memtable.cfs().getLiveSSTables().isEmpty());
            if (target.isEmpty()) {
                table.absorb.end();
            } else if (!table.gate.isPaused()) {
                table.absorb.attemptIfDue(() -> absorbedAny.compareAndSet(false, absorbOne(target.get())));
            }
        }
        return absorbedAny.get();
    }

    /**
     * Absorbs one of the table's SSTables. The smallest is tried first, because that reduces the number of SSTables for
     * reads soonest. SSTables on which a read has failed are tried last, so that they do not delay the others.
     *
     * @return whether an SSTable was absorbed
     * @throws JobBlockedException if no SSTable was absorbed, and the table needs more room in the heap or a scrub
     */
    private boolean absorbOne(HeapMemtable memtable) {
        assert worker.isCurrentThread();
        PmemTable table = memtable.table();
        if (!table.settle()) {
            return false;
        }
        table.absorb.setRemainingBytesSource(() -> bytesToRead(memtable.cfs()));
        List<SSTableReader> idle = Ordering.from(Comparator.comparing(SSTableReader::isMarkedSuspect)
                        .thenComparing(SSTableReader.sizeComparator))
                .sortedCopy(Iterables.filter(
                        memtable.cfs().getTracker().getUncompacting(), sstable -> !sstable.isPendingRepair()));
        for (SSTableReader sstable : idle) {
            if (!damaged.contains(sstable)
                    && describeShortageOfRest(List.of(sstable), memtable).isEmpty()
                    && absorb(memtable, sstable)) {
                LOG.info("Absorbed {}", sstable.getFilename());
                table.settle();
                return true;
            }
        }
        idle.stream()
                .filter(damaged::contains)
                .findAny()
                .map(sstable -> sstable.getFilename() + " is damaged. Run `nodetool scrub` on the table.")
                .or(() -> describeShortageOfRest(idle, memtable))
                .ifPresent(problem -> {
                    throw new JobBlockedException(problem);
                });
        return false;
    }

    private boolean absorb(HeapMemtable memtable, SSTableReader sstable) {
        AbsorbTask task = new AbsorbTask(memtable, sstable);
        try {
            return task.run(worker::pace);
        } catch (CorruptSSTableException e) {
            if (!isIoError(e)) {
                damaged.add(sstable);
            }
            throw e;
        } finally {
            partialCopies.record(sstable.descriptor, memtable.generation().number(), task.copiedShare());
        }
    }

    /**
     * Returns whether the cause is an I/O error rather than corrupt data. Cassandra reports both with the same
     * exceptions, so only the stack trace tells them apart: an I/O error is thrown inside {@link ChannelProxy}.
     */
    private static boolean isIoError(CorruptSSTableException failure) {
        return Stream.of(Throwables.getRootCause(failure).getStackTrace())
                .anyMatch(frame -> frame.getClassName().equals(ChannelProxy.class.getName()));
    }
}
