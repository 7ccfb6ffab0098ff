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
import java.util.function.IntSupplier;
import java.util.stream.IntStream;

/**
 * A table with the insanity schema, and the sizes that its cassandra-stress profile gives. Keys are computed from a
 * partition's number. A row's values are computed from its key and from a random number, which is stored in the column
 * {@code dbl}. So any row that is read can be checked, however often the row has been overwritten. Not thread-safe.
 */
final class Insanity {
    /** A power of two. */
    static final int SCAN_PARTS = 1024;

    private static final String VALUES = "dbl, address, fval, ival, lval, uid, value";
    private static final long FIRST_DATE = 1_700_000_000_000L;
    private static final int MOST_ROWS = 20;
    private static final int SCAN_ROWS = 1000;
    private static final int WRITING = -1;

    final String table;
    private final Client client;
    private final int partitions;
    private final Request.Level level;
    private final SplittableRandom random = new SplittableRandom(1);

    Insanity(Client client, String table, int partitions, Request.Level level) {
        this.client = client;
        this.table = table;
        this.partitions = partitions;
        this.level = level;
    }

    void create(String options) throws IOException {
        client.run("CREATE TABLE " + table + " (name text, choice boolean, date timestamp, address inet, dbl double,"
                + " lval bigint, fval float, ival int, uid timeuuid, value blob, PRIMARY KEY ((name, choice), date))"
                + " WITH compaction = {'class': 'LeveledCompactionStrategy'} AND " + options);
        client.awaitSchemaAgreement();
    }

    Load load(Workload workload) {
        return new Load(client, workload);
    }

    long rows() {
        return IntStream.range(0, partitions).mapToLong(Insanity::rowsOf).sum();
    }

    /** Fills the table, with one batch for each partition. */
    void populate() throws IOException {
        load(batches(IntStream.range(0, partitions).iterator()::nextInt)).forRequests(64, partitions);
    }

    /** Returns a workload in which each request is a batch that inserts all rows of a random partition again. */
    Workload batches() throws IOException {
        return batches(() -> random.nextInt(partitions));
    }

    private Writes batches(IntSupplier nextPartition) throws IOException {
        byte[] insert = client.prepare("INSERT INTO " + table + " (" + VALUES + ", name, choice, date)"
                + " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
        return (stream, request) -> {
            int partition = nextPartition.getAsInt();
            int rows = rowsOf(partition);
            request.batch(level, rows);
            for (int row = 0; row < rows; row++) {
                writeRow(request.add(insert, 10), partition, row);
            }
        };
    }

    /**
     * Returns a workload in which {@code updatePercent} percent of requests update a row, and the rest read a
     * partition.
     */
    Workload mix(int updatePercent) throws IOException {
        return mix(updatePercent, () -> random.nextInt(partitions));
    }

    /** As {@link #mix(int)}, for the partitions with the supplied numbers. */
    Workload mix(int updatePercent, IntSupplier nextPartition) throws IOException {
        byte[] select = client.prepare("SELECT * FROM " + table + " WHERE name = ? AND choice = ? LIMIT 100");
        byte[] update = client.prepare("UPDATE " + table + " SET " + VALUES.replace(",", " = ?,")
                + " = ? WHERE name = ? AND choice = ? AND date = ?");
        int[] reading = new int[Load.MAX_IN_FLIGHT];
        return new Workload() {
            @Override
            public void write(int stream, Request request) {
                int partition = nextPartition.getAsInt();
                if (random.nextInt(100) < updatePercent) {
                    reading[stream] = WRITING;
                    writeRow(request.execute(update, level, 10), partition, random.nextInt(rowsOf(partition)));
                } else {
                    reading[stream] = partition;
                    writeKey(request.execute(select, level, 2), partition);
                }
            }

            @Override
            public void check(int stream, ByteBuffer result) {
                if (reading[stream] == WRITING) {
                    Rows.expectVoid(result);
                    return;
                }
                Rows rows = new Rows(result);
                long name = nameOf(reading[stream]);
                Rows.expect(rows.count() == rowsOf(reading[stream]), "the number of rows");
                for (int row = 0; row < rows.count(); row++) {
                    Rows.expect(checkRow(rows) == (name ^ dateOf(name, row)), "a row's key");
                }
            }
        };
    }

    /** Returns a workload that reads pages of a full scan, each from a random token in the lower half of the ring. */
    Workload scan() throws IOException {
        byte[] select = client.prepare("SELECT * FROM " + table + " WHERE token(name, choice) > ? LIMIT " + SCAN_ROWS);
        return new Workload() {
            @Override
            public void write(int stream, Request request) {
                request.execute(select, level, 1).value(random.nextLong(Long.MIN_VALUE, 0), Long.BYTES);
            }

            @Override
            public void check(int stream, ByteBuffer result) {
                Rows rows = new Rows(result);
                Rows.expect(rows.count() == SCAN_ROWS, "the number of rows");
                for (int row = 0; row < SCAN_ROWS; row++) {
                    checkRow(rows);
                }
            }
        };
    }

    /** Returns a workload whose first {@link #SCAN_PARTS} requests together count every row of the table. */
    Workload fullScan() throws IOException {
        byte[] count = client.prepare(
                "SELECT count(*) FROM " + table + " WHERE token(name, choice) >= ? AND token(name, choice) <= ?");
        long width = Long.divideUnsigned(-1, SCAN_PARTS) + 1;
        return new Workload() {
            private long start = Long.MIN_VALUE;

            @Override
            public void write(int stream, Request request) {
                request.execute(count, level, 2).value(start, Long.BYTES).value(start + width - 1, Long.BYTES);
                start += width;
            }

            @Override
            public void check(int stream, ByteBuffer result) {
                Rows.expect(new Rows(result).next() > 0, "the count of a part of the ring");
            }
        };
    }

    private void writeRow(Request request, int partition, int row) {
        long name = nameOf(partition);
        long date = dateOf(name, row);
        long dbl = Double.doubleToLongBits(random.nextDouble());
        long first = scramble(dbl ^ name ^ date);
        long second = scramble(first);
        request.value(dbl, Long.BYTES).value(first, 4).value(first >>> 32, 4).value(second, 4);
        request.value(1, Long.BYTES).uuid((second & ~0xF000L) | 0x1000, scramble(second));
        request.value(second, 4 + Math.floorMod(first, 5));
        writeKey(request, partition).value(date, Long.BYTES);
    }

    /**
     * Checks the next row's values, and returns the row's name XOR its date. {@code SELECT *} returns the key columns
     * first, and then the other columns in alphabetical order.
     */
    private static long checkRow(Rows rows) {
        long name = rows.next();
        rows.next();
        long key = name ^ rows.next();
        long address = rows.next();
        long first = scramble(rows.next() ^ key);
        long second = scramble(first);
        Rows.expect(
                (rows.next() << 32 | address) == first
                        && (int) rows.next() == (int) second
                        && rows.next() == 1
                        && rows.next() == scramble(second)
                        && (int) rows.next() == (int) second,
                "a row's values");
        return key;
    }

    private static Request writeKey(Request request, int partition) {
        return request.value(nameOf(partition), nameLengthOf(partition)).value(partition & 1, 1);
    }

    /**
     * Returns a partition's name as printable ASCII packed into a long. Each character encodes six bits, and the last
     * four characters encode the partition's number.
     */
    private static long nameOf(int partition) {
        long bits = scramble(partition) << 24 | partition;
        long name = 0;
        for (int i = 0; i < nameLengthOf(partition); i++) {
            name |= ('0' + (bits >>> (6 * i) & 0x3F)) << (Byte.SIZE * i);
        }
        return name;
    }

    private static int nameLengthOf(int partition) {
        return 4 + partition % 5;
    }

    private static long dateOf(long name, int row) {
        return FIRST_DATE + ((long) row << 30) + (scramble(name + row) >>> 34);
    }

    /** Returns a partition's number of rows: from 1 to 20, in a bell-shaped distribution with a mean of 10.5. */
    private static int rowsOf(int partition) {
        long bits = scramble(~partition);
        long sum = (bits & 0xFFFF) + (bits >>> 16 & 0xFFFF) + (bits >>> 32 & 0xFFFF);
        return 1 + (int) (sum * MOST_ROWS / (3 << 16));
    }

    private static long scramble(long bits) {
        return new SplittableRandom(bits).nextLong();
    }
}
