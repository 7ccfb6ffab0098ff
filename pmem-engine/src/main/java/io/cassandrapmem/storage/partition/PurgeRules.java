package io.cassandrapmem.storage.partition;

import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionPurger;

/** Decides which data a purge may remove. */
public interface PurgeRules {
    /** Returns rules under which a purge frees expired values and shadowed data, and removes no tombstone. */
    static PurgeRules keepingTombstones(long nowSecond) {
        return ofWholeTable(nowSecond, 0);
    }

    /** Returns the rules for a generation whose tombstones shadow no data elsewhere. */
    static PurgeRules ofWholeTable(long nowSecond, long gcBeforeSecond) {
        return new PurgeRules() {
            @Override
            public long nowSecond() {
                return nowSecond;
            }

            @Override
            public long gcBeforeSecond() {
                return gcBeforeSecond;
            }

            @Override
            public DeletionPurger purgerFor(DecoratedKey key) {
                return (timestamp, deletionSecond) -> deletionSecond < gcBeforeSecond;
            }
        };
    }

    long nowSecond();

    /** Returns the second before which a tombstone's local deletion time is past {@code gc_grace_seconds}. */
    long gcBeforeSecond();

    /** Returns true if a partition's tombstones must be kept until an incremental repair has covered the partition. */
    default boolean onlyRepaired() {
        return false;
    }

    /**
     * Returns true if a large row that has deltas is rewritten even if nothing else in it is purged. Until it is
     * rewritten, such a row still holds the values that the deltas have overwritten.
     */
    default boolean foldsDeltas() {
        return false;
    }

    /**
     * Returns the test for which of a partition's tombstones may be removed: the tombstones that are past their grace
     * period and shadow no data outside this generation. Called inside a commit, with the shard's lock held.
     */
    DeletionPurger purgerFor(DecoratedKey key);
}
