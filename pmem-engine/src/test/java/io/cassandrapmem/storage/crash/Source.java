package io.cassandrapmem.storage.crash;

import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.RandomUpdates;
import java.util.Random;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.schema.TableMetadata;

/** A table, and where its random updates and schema changes come from. */
interface Source {
    TableMetadata table();

    PartitionUpdate update();

    void alter();

    /** Any schema and any type, with updates of up to thousands of rows. */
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
