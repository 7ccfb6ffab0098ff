package io.cassandrapmem.storage.crash;

import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.LargeCollections;
import io.cassandrapmem.storage.model.RandomUpdates;
import java.util.Random;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.schema.TableMetadata;

/** A table's schema, and a generator of random updates and schema changes for the table. */
interface Source {
    TableMetadata table();

    PartitionUpdate update();

    void alter();

    static Source of(LargeCollections updates) {
        return new Source() {
            @Override
            public TableMetadata table() {
                return updates.table;
            }

            @Override
            public PartitionUpdate update() {
                return updates.any();
            }

            @Override
            public void alter() {
                throw new UnsupportedOperationException("The table of large collections has one schema");
            }
        };
    }

    /** Returns a source with a random schema of any types, whose updates have up to thousands of rows. */
    static Source varied(Random random, FakeClock clock) {
        RandomUpdates updates = new RandomUpdates(random, clock, 4);
        return new Source() {
            @Override
            public TableMetadata table() {
                return updates.table();
            }

            @Override
            public PartitionUpdate update() {
                return updates.update();
            }

            @Override
            public void alter() {
                updates.alter();
            }
        };
    }
}
