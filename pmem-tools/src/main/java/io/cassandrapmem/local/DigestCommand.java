package io.cassandrapmem.local;

import com.datastax.driver.core.Cluster;
import com.datastax.driver.core.Row;
import com.datastax.driver.core.Session;
import com.datastax.driver.core.SocketOptions;
import com.datastax.driver.core.exceptions.DriverException;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import java.nio.ByteBuffer;
import picocli.CommandLine.Parameters;

/**
 * Prints a table's number of rows, and a hash of all its values in row order. The command uses the driver that Cassandra
 * ships, so that {@code scripts/quickstart} needs no Python.
 */
public final class DigestCommand implements Action {
    private static final int READ_TIMEOUT_MILLIS = 60_000;

    @Parameters(index = "0", paramLabel = "ADDRESS")
    String address;

    @Parameters(index = "1", paramLabel = "KEYSPACE.TABLE")
    String table;

    public static void main(String[] args) {
        Program.runAndExit(new DigestCommand(), args);
    }

    @Override
    public void run(Console console) {
        Cluster.Builder builder = Cluster.builder()
                .addContactPoint(address)
                .withSocketOptions(new SocketOptions().setReadTimeoutMillis(READ_TIMEOUT_MILLIS))
                .withoutMetrics();
        try (Cluster cluster = builder.build()) {
            console.print(digestOf(cluster.connect(), table));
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
