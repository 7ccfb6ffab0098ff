package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.UUID;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/**
 * Tests move, node replacement, rebuild and removenode. These stream in the same way as bootstrap and decommission, and
 * take minutes, so only a soak runs them.
 */
@EnabledIfSystemProperty(named = "soak", matches = "true")
class TopologyTest {
    private static final int ROWS = 5000;
    private static final IntUnaryOperator SMALL = k -> 100;

    @Test
    void moveReplaceRebuildAndRemovenodeKeepEveryRow() {
        try (Cluster cluster = new Cluster("--set", "num_tokens=1")) {
            Node first = cluster.add("--set", "initial_token=-6000000000000000000");
            Node stock = cluster.add("--stock", "--set", "initial_token=0");
            Node doomed = cluster.add("--set", "initial_token=6000000000000000000");
            first.cql().createKeyspace(KEYSPACE, 2);
            Blobs table = new Blobs(first, "blobs", "memtable = 'pmem'");
            Cluster.awaitAgreement(first, stock, doomed);
            table.put(0, ROWS, SMALL, 0);
            table.delete(0, 100);

            first.nodetool("move", "3000000000000000000");
            Stream.of(first, stock, doomed).forEach(node -> node.nodetool("cleanup"));
            assertWhole(table, first, doomed);

            doomed.stop();
            Node heir = cluster.add("--jvm", "-Dcassandra.replace_address_first_boot=" + doomed.address());
            Cluster.awaitAgreement(first, stock, heir);
            assertWhole(table, first, heir);

            first.cql()
                    .execute(
                            "ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}");
            first.nodetool("repair", "--full", KEYSPACE);
            heir.stop();
            heir.tryPmemtool("reset").orFail();
            heir.start("--jvm", "-Dcassandrapmem.serve_incomplete=true");
            Cluster.awaitAgreement(first, stock, heir);
            heir.cql().execute("TRUNCATE system.available_ranges_v2");
            heir.nodetool("rebuild", "--keyspace", KEYSPACE);
            assertWhole(table, first, heir);
            assertThat(heir.tableFigure(KEYSPACE, table.name, "partitions")).isEqualTo(ROWS);

            first.cql()
                    .execute(
                            "ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 2}");
            first.cql()
                    .execute(
                            "ALTER KEYSPACE system_distributed WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 2}");
            Cluster.awaitAgreement(first, stock, heir);
            Stream.of(first, stock, heir).forEach(node -> node.nodetool("cleanup"));
            assertThat(table.figure("partitions")).isLessThan(ROWS);
            UUID host = stock.cql()
                    .execute("SELECT host_id FROM system.local")
                    .one()
                    .getUuid(0);
            stock.stop();
            first.nodetool("removenode", host.toString());
            assertWhole(table, first, heir);
            assertThat(table.figure("partitions")).isEqualTo(ROWS);
            assertThat(heir.tableFigure(KEYSPACE, table.name, "partitions")).isEqualTo(ROWS);
        }
    }

    private static void assertWhole(Blobs table, Node first, Node other) {
        Stream.of(first, other).forEach(node -> node.awaitAbsorbed(KEYSPACE, table.name));
        assertThat(first.nodetool("repair", "--preview", "--full", KEYSPACE)).contains(Cluster.IN_SYNC);
        table.assertHolds(100, ROWS, SMALL);
    }
}
