package io.cassandrapmem.partition;

import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionPurger;

/** What a purge may remove. */
public interface PurgeRules {
    long nowSecond();

    /** Tombstones from before this second have outlived {@code gc_grace_seconds}. */
    long gcBeforeSecond();

    /** Says which of a partition's tombstones can go: those past their grace that shadow nothing outside this generation. */
    DeletionPurger purgerFor(DecoratedKey key);
}
