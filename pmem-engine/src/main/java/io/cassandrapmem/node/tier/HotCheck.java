package io.cassandrapmem.node.tier;

import com.google.common.collect.Iterables;
import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.node.disk.StrictFiles;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.Coverage;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.ReadSelection;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Digest;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.lifecycle.SSTableSet;
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.db.rows.RowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterators;
import org.apache.cassandra.io.sstable.KeyIterator;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.concurrent.OpOrder;
import org.jspecify.annotations.Nullable;

/**
 * Compares a hot copy's answers with those of the memtables and SSTables, for {@code nodetool verify}. Only live data is
 * compared, because the copy may keep a tombstone for longer than the disk. One thread uses an instance, once.
 */
final class HotCheck {
    /** A write can change a partition between the reads of its two sides, so a difference counts only if it lasts. */
    private static final int ATTEMPTS = 10;

    private static final long PAUSE_MILLIS = 100;

    private final HotCopy copy;
    private final ColumnFamilyStore cfs;

    HotCheck(HotCopy copy) {
        this.copy = copy;
        this.cfs = copy.table.cfs;
    }

    void run() {
        try {
            copy.generation().scanKeys(KeyRange.ALL).forEachRemaining(entry -> compare(entry.partitionKey()));
            if (copy.entries.coverage() == Coverage.WHOLE) {
                forEachKeyOnDisk(this::compareIfMissing);
            }
        } catch (HeapDamagedException | FormatException e) {
            copy.readFailed(e);
            throw new IllegalStateException(
                    "The hot copy of " + copy.table + " has been dropped. " + Damage.describe(e));
        }
    }

    private void forEachKeyOnDisk(Consumer<DecoratedKey> action) {
        try (OpOrder.Group reading = cfs.readOrdering.start()) {
            for (DeltaMemtable delta :
                    Iterables.filter(cfs.getTracker().getView().getAllMemtables(), DeltaMemtable.class)) {
                delta.generation()
                        .scanKeys(KeyRange.ALL)
                        .forEachRemaining(entry -> action.accept(entry.partitionKey()));
            }
        }
        try (ColumnFamilyStore.RefViewFragment view =
                cfs.selectAndReference(View.selectFunction(SSTableSet.CANONICAL))) {
            for (SSTableReader sstable : view.sstables) {
                StrictFiles.unchecked(() -> {
                    try (KeyIterator keys = sstable.keyIterator()) {
                        keys.forEachRemaining(action);
                    }
                });
            }
        }
    }

    private void compareIfMissing(DecoratedKey key) {
        if (!copy.generation().contains(key)) {
            compare(key);
        }
    }

    private void compare(DecoratedKey key) {
        for (int attempt = 1; differs(key); attempt++) {
            if (attempt == ATTEMPTS) {
                String name = cfs.metadata().partitionKeyType.getString(key.getKey());
                copy.table.abandon(copy, "it differs from the disk at the key " + name);
                throw new IllegalStateException("The hot copy of " + copy.table + " differed from the disk at the key "
                        + name + ", and has been dropped.");
            }
            Uninterruptibles.sleepUninterruptibly(PAUSE_MILLIS, TimeUnit.MILLISECONDS);
        }
    }

    private boolean differs(DecoratedKey key) {
        long nowSecond = FBUtilities.nowInSeconds();
        byte[] hot = hotDigest(key, nowSecond);
        return hot != null
                && !Arrays.equals(hot, DiskReads.partition(cfs, key, rows -> digest(rows, nowSecond)))
                && Arrays.equals(hot, hotDigest(key, nowSecond));
    }

    /** Returns null if the copy does not answer for the key. */
    private byte @Nullable [] hotDigest(DecoratedKey key, long nowSecond) {
        ReadSelection all = new ReadSelection(Slices.ALL, DiskReads.allColumns(cfs.metadata()), false);
        try (UnfilteredRowIterator rows = copy.isInDoubt(key) ? null : copy.entries.read(key, all)) {
            return rows == null ? null : digest(rows, nowSecond);
        }
    }

    private static byte[] digest(UnfilteredRowIterator partition, long nowSecond) {
        Digest digest = Digest.forValidator();
        RowIterator rows = UnfilteredRowIterators.filter(partition, nowSecond);
        rows.staticRow().digest(digest);
        rows.forEachRemaining(row -> row.digest(digest));
        return digest.digest();
    }
}
