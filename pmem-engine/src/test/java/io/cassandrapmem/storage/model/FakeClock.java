package io.cassandrapmem.storage.model;

import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.partition.PurgeRules;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.DeletionPurger;

/**
 * A clock that a test advances, and the purge rules of a table that has no data outside its generation. Not
 * thread-safe.
 */
public final class FakeClock implements PurgeRules {
    public static final int GRACE_SECONDS = 20;

    private final List<DecoratedKey> visits = new ArrayList<>();
    private long second = RandomRows.NOW_SECONDS;

    public void advance(long seconds) {
        second += seconds;
    }

    /** Returns the key of the partition of each purge commit since the previous call. */
    public List<DecoratedKey> takeVisits() {
        List<DecoratedKey> taken = List.copyOf(visits);
        visits.clear();
        return taken;
    }

    @Override
    public long nowSecond() {
        return second;
    }

    @Override
    public long gcBeforeSecond() {
        return second - GRACE_SECONDS;
    }

    @Override
    public DeletionPurger purgerFor(DecoratedKey key) {
        visits.add(key);
        long gcBefore = gcBeforeSecond();
        return (timestamp, deletionSecond) -> deletionSecond < gcBefore;
    }
}
