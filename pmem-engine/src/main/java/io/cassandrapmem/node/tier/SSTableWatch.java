package io.cassandrapmem.node.tier;

import com.google.common.collect.Collections2;
import io.cassandrapmem.overlay.Pause;
import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.notifications.INotification;
import org.apache.cassandra.notifications.INotificationConsumer;
import org.apache.cassandra.notifications.SSTableAddedNotification;
import org.apache.cassandra.notifications.SSTableListChangedNotification;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.concurrent.Ref;

/**
 * Tells a table's hot copy what each change of the table's SSTables means for it. Cassandra announces a change on the
 * thread that has made it, before that operation ends. Thread-safe.
 */
final class SSTableWatch implements INotificationConsumer {
    /** The operations that rewrite SSTables without changing what a read returns, apart from purging tombstones. */
    private static final Set<OperationType> KEEP_CONTENT = EnumSet.of(
            OperationType.COMPACTION,
            OperationType.TOMBSTONE_COMPACTION,
            OperationType.MAJOR_COMPACTION,
            OperationType.GARBAGE_COLLECT,
            OperationType.ANTICOMPACTION,
            OperationType.UPGRADE_SSTABLES,
            OperationType.RELOCATE,
            OperationType.INDEX_SUMMARY);

    /** Every read looks at every doubt. With this many, a new copy is cheaper. */
    private static final int MAX_DOUBTS = 1024;

    private final TieredTable table;

    /** The version of the token ring at the start of each cleanup that is running. */
    private final Queue<Long> cleanups = new ConcurrentLinkedQueue<>();

    private volatile List<DecoratedKey> forcedKeys = List.of();

    SSTableWatch(TieredTable table) {
        this.table = table;
    }

    Pause beginCleanup() {
        Long version = ringVersion();
        cleanups.add(version);
        return () -> cleanups.remove(version);
    }

    boolean isCleaningUp() {
        return !cleanups.isEmpty();
    }

    void willCompact(Collection<DecoratedKey> keys) {
        forcedKeys = List.copyOf(keys);
    }

    @Override
    public void handleNotification(INotification notification, Object sender) {
        if (notification instanceof SSTableAddedNotification) {
            SSTableAddedNotification added = (SSTableAddedNotification) notification;
            Optional<DeltaMemtable> flushed =
                    added.memtable().filter(DeltaMemtable.class::isInstance).map(DeltaMemtable.class::cast);
            flushed.ifPresent(DeltaMemtable::flushed);
            table.followSSTables(copy -> add(copy, added.added, flushed.isPresent()));
        } else if (notification instanceof SSTableListChangedNotification) {
            table.followSSTables(copy -> replace(copy, (SSTableListChangedNotification) notification));
        }
    }

    /** Returns the reason to abandon the copy, if there is one. So does {@link #replace}. */
    private static Optional<String> add(HotCopy copy, Iterable<SSTableReader> sstables, boolean isFlush) {
        for (SSTableReader sstable : sstables) {
            Ref<SSTableReader> reference = sstable.tryRef();
            if (reference == null) {
                return Optional.of("a new SSTable was compacted before it was announced");
            }
            try {
                copy.fingerprint.add(sstable);
                if (!isFlush) {
                    copy.doubts.add(Doubt.ofAdded(reference.ref()));
                }
            } finally {
                reference.release();
            }
        }
        return copy.doubts.size() > MAX_DOUBTS ? Optional.of("many SSTables were added at once") : Optional.empty();
    }

    private Optional<String> replace(HotCopy copy, SSTableListChangedNotification change) {
        List<SSTableReader> removed =
                List.copyOf(Collections2.filter(change.removed, SSTableReader::isMarkedCompacted));
        if (!removed.isEmpty() && !KEEP_CONTENT.contains(change.compactionType)) {
            if (change.compactionType != OperationType.CLEANUP || !doubtUnownedRanges(copy)) {
                return Optional.of("SSTables have lost rows (" + change.compactionType + ")");
            }
        }
        for (SSTableReader sstable : removed) {
            if (!copy.fingerprint.remove(sstable)) {
                return Optional.of("a new SSTable was compacted before it was announced");
            }
            copy.compactedRanges.add(sstable.getBounds());
        }
        forcedKeys.stream().filter(table.cfs::shouldIgnoreGcGraceForKey).forEach(copy.compactedKeys::add);
        change.added.forEach(copy.fingerprint::add);
        return Optional.empty();
    }

    /** Returns false if the ranges that the cleanup has removed are not known, because the ring may have changed. */
    private boolean doubtUnownedRanges(HotCopy copy) {
        Set<Range<Token>> owned = StorageService.instance
                .getLocalReplicas(table.cfs.getKeyspaceName())
                .ranges();
        Long version = ringVersion();
        if (cleanups.isEmpty() || !cleanups.stream().allMatch(version::equals)) {
            return false;
        }
        Token minimum = table.cfs.getPartitioner().getMinimumToken();
        List<Range<Token>> unowned = List.copyOf(new Range<>(minimum, minimum).subtractAll(Range.normalize(owned)));
        if (!unowned.isEmpty()) {
            copy.doubts.add(Doubt.ofCleaned(unowned));
        }
        return true;
    }

    private static long ringVersion() {
        return StorageService.instance.getTokenMetadata().getRingVersion();
    }
}
