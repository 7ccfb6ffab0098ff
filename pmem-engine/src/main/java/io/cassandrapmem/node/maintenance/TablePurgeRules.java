package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.storage.partition.PurgeRules;
import io.cassandrapmem.storage.store.Generation;
import org.apache.cassandra.config.CassandraRelevantProperties;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionPurger;
import org.apache.cassandra.db.lifecycle.SSTableSet;
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.concurrent.OpOrder;

/**
 * Decides what may be purged from a generation: the same data that compaction would purge if the generation were one of
 * the table's SSTables.
 *
 * <p>Has no mutable state. The current time is fixed when the rules are created.
 */
public final class TablePurgeRules implements PurgeRules {
    private final Generation generation;
    private final ColumnFamilyStore table;
    private final boolean foldsDeltas;
    private final long nowSecond = FBUtilities.nowInSeconds();

    public TablePurgeRules(HeapMemtable memtable) {
        this(memtable.cfs(), memtable.generation());
    }

    public TablePurgeRules(ColumnFamilyStore table, Generation generation) {
        this(table, generation, false);
    }

    private TablePurgeRules(ColumnFamilyStore table, Generation generation, boolean foldsDeltas) {
        this.generation = generation;
        this.table = table;
        this.foldsDeltas = foldsDeltas;
    }

    /** Returns the rules of a compaction that an operator has asked for, which may cost more than a routine purge. */
    public static TablePurgeRules ofCompaction(HeapMemtable memtable) {
        return new TablePurgeRules(memtable.cfs(), memtable.generation(), true);
    }

    @Override
    public long nowSecond() {
        return nowSecond;
    }

    @Override
    public long gcBeforeSecond() {
        boolean never =
                table.getNeverPurgeTombstones() || CassandraRelevantProperties.NEVER_PURGE_TOMBSTONES.getBoolean();
        return never ? 0 : table.gcBefore(nowSecond);
    }

    @Override
    public boolean onlyRepaired() {
        return table.getCompactionStrategyManager().onlyPurgeRepairedTombstones();
    }

    @Override
    public boolean foldsDeltas() {
        return foldsDeltas;
    }

    @Override
    public DeletionPurger purgerFor(DecoratedKey key) {
        // Under nodetool forcecompact, tombstones have no grace period. The limit still stops at the current second,
        // because a cell that has not expired yet must not be purged as a tombstone.
        long gcBefore = gcBeforeSecond() > 0 && table.shouldIgnoreGcGraceForKey(key) ? nowSecond + 1 : gcBeforeSecond();
        long oldestElsewhere = oldestTimestampElsewhere(key);
        return (timestamp, deletionSecond) -> deletionSecond < gcBefore && timestamp < oldestElsewhere;
    }

    /**
     * Returns a lower bound on the key's timestamps in the table's SSTables and other memtables, or
     * {@code Long.MAX_VALUE} if none of them can contain the key.
     */
    private long oldestTimestampElsewhere(DecoratedKey key) {
        long oldest = Long.MAX_VALUE;
        // Take the SSTables and the memtables from one view, so that rows which are moving from a memtable to an
        // SSTable are seen in at least one of the two.
        try (OpOrder.Group reading = table.readOrdering.start()) {
            ColumnFamilyStore.ViewFragment view = table.select(View.select(SSTableSet.LIVE, key));
            for (SSTableReader sstable : view.sstables) {
                if (sstable.mayContainAssumingKeyIsInRange(key)) {
                    oldest = Math.min(oldest, sstable.getMinTimestamp());
                }
            }
            for (Memtable other : view.memtables) {
                boolean isOwn = other instanceof HeapMemtable
                        && ((HeapMemtable) other).generation().equals(generation);
                if (!isOwn && other.rowIterator(key) != null) {
                    oldest = Math.min(
                            oldest,
                            other.getMinTimestamp() == Memtable.NO_MIN_TIMESTAMP
                                    ? Long.MIN_VALUE
                                    : other.getMinTimestamp());
                }
            }
        }
        return oldest;
    }
}
