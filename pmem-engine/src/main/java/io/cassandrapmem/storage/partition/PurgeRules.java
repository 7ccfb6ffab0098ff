package io.cassandrapmem.storage.partition;

import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionPurger;

/** What a purge may remove. */
public interface PurgeRules {
    long nowSecond();

    /** Tombstones from before this second have outlived {@code gc_grace_seconds}. */
    long gcBeforeSecond();

    /** Whether the tombstones of a partition must stay until an incremental repair has covered it. */
    default boolean onlyRepaired() {
        return false;
    }

    /** Says which of a partition's tombstones can go: those past their grace that shadow nothing outside this generation. */
    DeletionPurger purgerFor(DecoratedKey key);
}
