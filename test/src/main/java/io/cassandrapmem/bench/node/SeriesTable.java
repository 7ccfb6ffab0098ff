package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import io.cassandrapmem.bench.client.Rows;
import io.cassandrapmem.bench.client.Workload;
import io.cassandrapmem.bench.client.Writes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.SplittableRandom;

/**
 * A time series: each sensor has a partition, and adds a reading to it once a minute. Each reading is a write of its
 * own, and the sensors take turns. A read fetches a short slice. Not thread-safe.
 */
final class SeriesTable implements Shape {
    private static final int ROWS_PER_SENSOR = 1000;
    private static final int SLICE_ROWS = 20;
    private static final long FIRST_MILLIS = 1_767_225_600_000L;
    private static final long STEP_MILLIS = 60_000;

    private final int sensors;
    private final byte[] insert;
    private final byte[] select;
    private final SplittableRandom random = new SplittableRandom(1);
    private long written;

    /** Creates and fills the table. */
    SeriesTable(Client client, String table, String options, int sensors) throws IOException {
        this.sensors = sensors;
        client.run("CREATE TABLE " + table + " (sensor int, at timestamp, value double, PRIMARY KEY (sensor, at)) WITH "
                + options);
        insert = client.prepare("INSERT INTO " + table + " (sensor, at, value) VALUES (?, ?, ?)");
        select = client.prepare("SELECT value FROM " + table + " WHERE sensor = ? AND at >= ? LIMIT " + SLICE_ROWS);
        new Load(client, writes()).forRequests(Tables.FEW, rows());
    }

    /** Returns a temperature with two decimals, which follows the time of day. */
    private static long readingOf(int sensor, long row) {
        double noise = new SplittableRandom(row << Integer.SIZE | sensor).nextDouble();
        double degrees = 15 + sensor % 10 + 5 * Math.sin((double) row / 229) + noise;
        return Double.doubleToLongBits(Math.rint(100 * degrees) / 100);
    }

    @Override
    public long rows() {
        return (long) sensors * ROWS_PER_SENSOR;
    }

    @Override
    public Workload reads() {
        long[] lastReadings = new long[Load.MAX_IN_FLIGHT];
        return new Workload() {
            @Override
            public void write(int stream, Request request) {
                int sensor = random.nextInt(sensors);
                int row = random.nextInt(ROWS_PER_SENSOR - SLICE_ROWS);
                lastReadings[stream] = readingOf(sensor, row + SLICE_ROWS - 1L);
                request.execute(select, Request.Level.ONE, 2)
                        .value(sensor, Integer.BYTES)
                        .value(FIRST_MILLIS + row * STEP_MILLIS, Long.BYTES);
            }

            @Override
            public void check(int stream, ByteBuffer result) {
                Rows rows = new Rows(result);
                Rows.expect(rows.count() == SLICE_ROWS, "the number of rows");
                for (int skipped = 1; skipped < SLICE_ROWS; skipped++) {
                    rows.next();
                }
                Rows.expect(rows.next() == lastReadings[stream], "the last reading");
            }
        };
    }

    @Override
    public Writes writes() {
        return (stream, request) -> {
            int sensor = (int) (written % sensors);
            long row = written++ / sensors;
            request.execute(insert, Request.Level.ONE, 3)
                    .value(sensor, Integer.BYTES)
                    .value(FIRST_MILLIS + row * STEP_MILLIS, Long.BYTES)
                    .value(readingOf(sensor, row), Long.BYTES);
        };
    }
}
