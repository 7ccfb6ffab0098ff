package io.cassandrapmem.local;

import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.ColumnDefinitions;
import com.datastax.driver.core.Row;
import com.datastax.driver.core.Session;
import com.datastax.driver.core.SocketOptions;
import com.datastax.driver.core.exceptions.DriverException;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import io.cassandrapmem.cli.Command;
import io.cassandrapmem.cli.Refusal;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * The questions that {@code scripts/quickstart} asks of a table. They go through the driver that Cassandra ships, so
 * that the quickstart needs no Python.
 */
public final class TableCommand {
    private static final int READ_TIMEOUT_MILLIS = 60_000;

    private final Session session;
    private final String keyspace;
    private final String table;

    private TableCommand(Session session, String keyspace, String table) {
        this.session = session;
        this.keyspace = keyspace;
        this.table = table;
    }

    /** Takes {@code digest} or {@code figures}, the node's address, a keyspace and a table. */
    public static void main(String[] args) {
        System.exit(Command.exitStatusOf(() -> run(args[0], args[1], args[2], args[3])));
    }

    private static int run(String question, String address, String keyspace, String table) {
        Cluster.Builder builder = Cluster.builder()
                .addContactPoint(address)
                .withSocketOptions(new SocketOptions().setReadTimeoutMillis(READ_TIMEOUT_MILLIS))
                .withoutMetrics();
        try (Cluster cluster = builder.build()) {
            TableCommand command = new TableCommand(cluster.connect(), keyspace, table);
            if (question.equals("digest")) {
                command.printDigest();
            } else {
                command.printFigures();
            }
            return 0;
        } catch (DriverException e) {
            throw new Refusal("cannot query " + keyspace + "." + table + " on " + address + ": " + e.getMessage(), e);
        }
    }

    /** The line changes if any value, or the order of the rows, does. */
    private void printDigest() {
        Hasher digest = Hashing.sha256().newHasher();
        long rows = 0;
        for (Row row : session.execute("SELECT * FROM " + keyspace + "." + table)) {
            for (int column = 0; column < row.getColumnDefinitions().size(); column++) {
                ByteBuffer value = row.getBytesUnsafe(column);
                if (value == null) {
                    digest.putInt(-1);
                } else {
                    digest.putInt(value.remaining()).putBytes(value);
                }
            }
            rows++;
        }
        // Two empty scans would agree, and prove nothing.
        if (rows == 0) {
            throw new Refusal(keyspace + "." + table + " has no rows.");
        }
        System.out.println(rows + " rows, SHA-256 " + digest.hash());
    }

    private void printFigures() {
        print("system_pmem.heaps", "");
        print(
                "system_pmem.tables",
                " WHERE keyspace_name = '" + keyspace + "' AND table_name = '" + table + "' ALLOW FILTERING");
    }

    private void print(String virtualTable, String restriction) {
        List<Row> rows =
                session.execute("SELECT * FROM " + virtualTable + restriction).all();
        if (rows.isEmpty()) {
            throw new Refusal(virtualTable + " is empty, so " + keyspace + "." + table + " is not in a heap.");
        }
        for (Row row : rows) {
            System.out.println(virtualTable);
            for (ColumnDefinitions.Definition column : row.getColumnDefinitions()) {
                System.out.printf("  %-24s %s%n", column.getName(), row.getObject(column.getName()));
            }
        }
    }
}
