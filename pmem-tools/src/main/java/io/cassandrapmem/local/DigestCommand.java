package io.cassandrapmem.local;

import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.Row;
import com.datastax.driver.core.Session;
import com.datastax.driver.core.SocketOptions;
import com.datastax.driver.core.exceptions.DriverException;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import io.cassandrapmem.cli.Command;
import io.cassandrapmem.cli.Refusal;
import java.nio.ByteBuffer;

/**
 * Prints a line that changes if any value of a table, or the order of its rows, does. It uses the driver that Cassandra
 * ships, so that {@code scripts/quickstart} needs no Python.
 */
public final class DigestCommand {
    private static final int READ_TIMEOUT_MILLIS = 60_000;

    private DigestCommand() {}

    /** Takes the node's address, and a table as {@code keyspace.table}. */
    public static void main(String[] args) {
        System.exit(Command.exitStatusOf(() -> run(args[0], args[1])));
    }

    private static int run(String address, String table) {
        Cluster.Builder builder = Cluster.builder()
                .addContactPoint(address)
                .withSocketOptions(new SocketOptions().setReadTimeoutMillis(READ_TIMEOUT_MILLIS))
                .withoutMetrics();
        try (Cluster cluster = builder.build()) {
            System.out.println(digestOf(cluster.connect(), table));
            return 0;
        } catch (DriverException e) {
            throw new Refusal("cannot query " + table + " on " + address + ": " + e.getMessage(), e);
        }
    }

    private static String digestOf(Session session, String table) {
        Hasher digest = Hashing.sha256().newHasher();
        long rows = 0;
        for (Row row : session.execute("SELECT * FROM " + table)) {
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
            throw new Refusal(table + " has no rows.");
        }
        return rows + " rows, SHA-256 " + digest.hash();
    }
}
