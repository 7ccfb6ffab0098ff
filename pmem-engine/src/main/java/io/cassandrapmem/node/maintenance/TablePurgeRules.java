package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.storage.partition.PurgeRules;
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

/** What may be purged from a memtable: what compaction would purge, were the generation one of the table's SSTables. */
public final class TablePurgeRules implements PurgeRules {
    private final HeapMemtable memtable;
    private final ColumnFamilyStore table;
    private final long nowSecond = FBUtilities.nowInSeconds();

    public TablePurgeRules(HeapMemtable memtable) {
        this.memtable = memtable;
        this.table = memtable.cfs();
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
    public DeletionPurger purgerFor(DecoratedKey key) {
        // Under nodetool forcecompact a tombstone has no grace. A cell that has yet to expire is still no tombstone.
        long gcBefore = gcBeforeSecond() > 0 && table.shouldIgnoreGcGraceForKey(key) ? nowSecond + 1 : gcBeforeSecond();
        long oldestElsewhere = oldestTimestampElsewhere(key);
        return (timestamp, deletionSecond) -> deletionSecond < gcBefore && timestamp < oldestElsewhere;
    }

    private long oldestTimestampElsewhere(DecoratedKey key) {
        long oldest = Long.MAX_VALUE;
        // One view for both, so that rows on their way from a memtable to an SSTable are seen in one or the other.
        try (OpOrder.Group reading = table.readOrdering.start()) {
            ColumnFamilyStore.ViewFragment view = table.select(View.select(SSTableSet.LIVE, key));
            for (SSTableReader sstable : view.sstables) {
                if (sstable.mayContainAssumingKeyIsInRange(key)) {
                    oldest = Math.min(oldest, sstable.getMinTimestamp());
                }
            }
            for (Memtable other : view.memtables) {
                if (!other.equals(memtable) && other.rowIterator(key) != null) {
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
