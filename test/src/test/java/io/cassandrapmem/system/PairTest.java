package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;

/** A short form of {@link ClusterTest} for every test run, with one node that has the engine and one stock node. */
class PairTest {
    private static final int ROWS = 2000;
    private static final int DELETED = 100;
    private static final IntUnaryOperator SMALL = k -> 100;

    @Test
    void rowsGoToAStockNodeByBootstrapAndRepairAndComeBackByDecommission() {
        try (Cluster cluster = new Cluster("--set", "num_tokens=1")) {
            Node engine = cluster.add("--set", "initial_token=0");
            engine.cql().createKeyspace(KEYSPACE);
            Blobs table = new Blobs(engine, "blobs", "memtable = 'pmem'");
            table.put(0, ROWS, SMALL, 0);
            table.delete(0, DELETED);

            Node stock = cluster.add("--stock", "--set", "initial_token=" + Long.MAX_VALUE);
            Cluster.awaitAgreement(engine, stock);
            engine.nodetool("cleanup", KEYSPACE);
            assertThat(table.figure("partitions")).isBetween(ROWS / 3L, 2L * ROWS / 3);
            table.assertHolds(DELETED, ROWS, SMALL);

            replicate(2, engine, stock);
            engine.nodetool("repair", "--full", KEYSPACE);
            engine.awaitAbsorbed(KEYSPACE, table.name);
            assertThat(table.figure("partitions")).isEqualTo(ROWS);
            assertThat(engine.nodetool("repair", "--preview", "--full", KEYSPACE))
                    .contains(Cluster.IN_SYNC);

            replicate(1, engine, stock);
            engine.nodetool("cleanup", KEYSPACE);
            assertThat(table.figure("partitions")).isLessThan(ROWS);
            stock.nodetool("decommission", "--force");
            engine.awaitAbsorbed(KEYSPACE, table.name);
            assertThat(table.figure("partitions")).isEqualTo(ROWS);
            table.assertHolds(DELETED, ROWS, SMALL);
        }
    }

    private static void replicate(int replicas, Node engine, Node stock) {
        engine.cql()
                .execute("ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': "
                        + replicas + "}");
        Cluster.awaitAgreement(engine, stock);
    }
}
