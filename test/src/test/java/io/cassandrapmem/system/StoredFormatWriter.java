package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/**
 * Writes a fixture for {@link StoredFormatTest}. It runs only when named with {@code -Dtest}, and never overwrites an
 * existing fixture.
 */
class StoredFormatWriter {
    private static final Path FIXTURE = StoredFormatTest.FIXTURES.resolve("2.zip");
    private static final String OPTIONS = " WITH memtable = 'pmem' AND gc_grace_seconds = 2000000000";
    private static final int TWENTY_YEARS = 630_720_000;

    private static final String SCHEMA = """
            CREATE TYPE ks.place (name text, zip int)
            CREATE TABLE ks.kinds (k int, c text, s text static, a ascii, bi bigint, bl blob, bo boolean, da date, de decimal, \
            dbl double, du duration, f float, i inet, si smallint, ti time, ts timestamp, tu timeuuid, ty tinyint, u uuid, vi varint, \
            ve vector<float, 2>, tup tuple<int, text>, l list<int>, st set<text>, m map<text, int>, p place, gone int, back int, \
            PRIMARY KEY (k, c))%1$s
            CREATE TABLE ks.keys (k1 text, k2 blob, a ascii, bi bigint, bo boolean, da date, de decimal, dbl double, f float, i inet, \
            si smallint, ti time, ts timestamp, tu timeuuid, u uuid, vi varint, tup tuple<int, text>, l frozen<list<int>>, \
            m frozen<map<text, int>>, p frozen<place>, ve vector<float, 2>, c int, pad text, \
            PRIMARY KEY ((k1, k2), a, bi, bo, da, de, dbl, f, i, si, ti, ts, tu, u, vi, tup, l, m, p, ve, c))%1$s \
            AND CLUSTERING ORDER BY (a DESC)
            CREATE TABLE ks.rows (k int, c int, s int static, colour int, size int, v text, PRIMARY KEY (k, c))%1$s
            CREATE INDEX ON ks.rows (colour)
            CREATE INDEX ON ks.rows (size) USING 'sai'
            CREATE MATERIALIZED VIEW ks.by_colour AS SELECT k, c, colour FROM ks.rows \
            WHERE k IS NOT NULL AND c IS NOT NULL AND colour IS NOT NULL PRIMARY KEY (colour, k, c)%1$s
            CREATE TABLE ks.counts (k int PRIMARY KEY, n counter)%1$s
            CREATE TABLE ks.spilled (k int PRIMARY KEY, v int)%1$s
            CREATE TABLE ks.documents (k int, c int, v text, PRIMARY KEY (k, c))%1$s
            """.formatted(OPTIONS);
    private static final String KEY_COLUMNS =
            "k1, k2, a, bi, bo, da, de, dbl, f, i, si, ti, ts, tu, u, vi, tup, l, m, p, ve";
    private static final String KEY_VALUES =
            "'k', 0x0000ff00, 'a', -5, true, '2020-02-29', -1.250, 2.5, -0.5, '::1', 3, '01:02:03', 1234567,"
                    + " 50554d6e-29bb-11e5-b345-feff819cdc9f, 0f8fad5b-d9cb-469f-a165-70867728950e, -123456789012345678901, (1, null), [1, 2],"
                    + " {'x': 1}, {name: 'n'}, [1.5, -2]";
    private static final String SMALL_WRITES = """
            INSERT INTO ks.kinds (k, c, s, a, bi, bl, bo, da, de, dbl, du, f, i, si, ti, ts, tu, ty, u, vi, ve, tup, l, st, m, p, gone, back) \
            VALUES (1, 'é', 'static', 'a', -5, 0x00ff, true, '2020-02-29', -1.250, 2.5, 1mo2d3s, -0.5, '::1', 3, '01:02:03', 1234567, \
            50554d6e-29bb-11e5-b345-feff819cdc9f, -7, 0f8fad5b-d9cb-469f-a165-70867728950e, 123456789012345678901, [1.5, -2], (1, 'x'), \
            [3, 1], {'b', 'a'}, {'x': 1, 'y': 2}, {name: 'n', zip: 1}, 1, 1)
            UPDATE ks.kinds USING TTL %1$d SET a = 'expires', l = l + [9] WHERE k = 1 AND c = 'é'
            DELETE m['x'], bo FROM ks.kinds WHERE k = 1 AND c = 'é'
            INSERT INTO ks.kinds (k, c, bl, bi) VALUES (1, '', 0x, blobAsBigint(0x)) USING TTL %1$d
            INSERT INTO ks.kinds (k, c) VALUES (1, 'deleted')
            DELETE FROM ks.kinds WHERE k = 1 AND c = 'deleted'
            DELETE FROM ks.kinds WHERE k = 1 AND c > 'm' AND c <= 'p'
            DELETE FROM ks.kinds WHERE k = 2
            INSERT INTO ks.kinds (k, c, a) VALUES (3, 'chain', '%2$s')
            INSERT INTO ks.kinds (k, c, a, st) VALUES (4, 'deltas', '%2$s%2$s', {'kept', 'removed'})
            UPDATE ks.kinds SET st = st + {'added'} WHERE k = 4 AND c = 'deltas'
            UPDATE ks.kinds SET st = st - {'removed'} WHERE k = 4 AND c = 'deltas'
            ALTER TABLE ks.kinds DROP (gone, back)
            ALTER TABLE ks.kinds ADD back int
            UPDATE ks.counts SET n = n + 40 WHERE k = 1
            INSERT INTO ks.spilled (k, v) VALUES (1, 1)
            INSERT INTO ks.spilled (k, v) VALUES (2, 2)
            UPDATE ks.rows SET s = 7 WHERE k = 0
            DELETE FROM ks.rows WHERE k = 0 AND c >= 100 AND c < 200
            """.formatted(TWENTY_YEARS, "0123456789".repeat(1000));
    private static final String TAIL = """
            UPDATE ks.counts SET n = n + 2 WHERE k = 1
            UPDATE ks.rows SET colour = 9, size = 9000, v = 'only in the log' WHERE k = 0 AND c = 0
            DELETE FROM ks.spilled WHERE k = 1
            DELETE FROM ks.rows WHERE k = 1
            UPDATE ks.documents SET v = 'only in the log' WHERE k = 0 AND c = 7
            """;
    private static final String QUERIES = """
            SELECT JSON * FROM ks.kinds
            SELECT JSON k, c, writetime(a), writetime(st) FROM ks.kinds WHERE k = 1
            SELECT JSON * FROM ks.keys
            SELECT JSON c FROM ks.keys WHERE %s AND c = 17
            SELECT JSON * FROM ks.rows
            SELECT JSON c FROM ks.rows WHERE k = 0 AND c > 95 AND c < 205 ORDER BY c DESC
            SELECT JSON * FROM ks.rows WHERE k IN (1, 2, 3, 4, 5, 6, 7, 8, 9)
            SELECT JSON k, c FROM ks.rows WHERE colour = 3
            SELECT JSON k, c FROM ks.rows WHERE colour = 9
            SELECT JSON k, c FROM ks.rows WHERE size = 17
            SELECT JSON k, c FROM ks.rows WHERE size > 290
            SELECT JSON * FROM ks.by_colour
            SELECT JSON * FROM ks.counts
            SELECT JSON * FROM ks.spilled
            SELECT JSON * FROM ks.documents
            SELECT JSON table_name, sstables, spilled, dictionaries FROM system_pmem.tables
            """.formatted(String.join(" AND ", equalities()));

    @Test
    void write() throws IOException {
        assertThat(FIXTURE).doesNotExist();
        try (Node node = new Node(Medium.FILE);
                Node peer = new Node(Medium.MEMORY, "127.0.0." + (Node.HOST + 1))) {
            node.start(StoredFormatTest.OPTIONS);
            peer.start(
                    "--seed",
                    node.address(),
                    "--set",
                    "storage_compatibility_mode=NONE",
                    "--jvm",
                    "-Dcassandra.batchlog.replay_timeout_in_ms=2000");
            Cql cql = node.cql();
            cql.createKeyspace("ks", 2);
            SCHEMA.lines().forEach(cql::execute);
            Cluster.awaitAgreement(node, peer);
            writeManyRows(cql);
            // An incremental repair stores its round numbers in the catalogue, and in partitions that are written
            // later.
            node.nodetool("repair", "ks");
            peer.nodetool("decommission", "--force");
            peer.kill();
            cql.execute("ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
            SMALL_WRITES.lines().forEach(cql::execute);
            writeDocuments(node);
            node.spill("ks", "spilled");
            node.stop();
            addSegment(node);

            try (FileSystem zip = FileSystems.newFileSystem(FIXTURE, Map.of("create", true))) {
                Path data = node.directory().resolve("data");
                Folders.copy(data, zip.getPath("data"));
                node.start();
                // The start has given the tables' folders and their ledgers new marks.
                Folders.copy(data.resolve("ks"), zip.getPath("data/ks"));
                Folders.copy(data.resolve("pmem-heaps"), zip.getPath("data/pmem-heaps"));
                Folders.copy(node.heap(), zip.getPath("heap"));
                TAIL.lines().forEach(cql::execute);
                Folders.copy(node.heap().resolve("log"), zip.getPath("heap/log"));
                Files.writeString(
                        zip.getPath(StoredFormatTest.ANSWERS), StoredFormatTest.answers(cql, QUERIES.lines()));
            }
        }
    }

    /** Grows the heap to two segments, so that the heap stores copies of the catalogue's entries. */
    private static void addSegment(Node node) {
        node.start("--pmem", "size=56MiB");
        Cql cql = node.cql();
        cql.execute("CREATE TABLE ks.ballast (k int PRIMARY KEY, v blob)" + OPTIONS);
        for (int k = 0; k < 20; k++) {
            cql.execute("INSERT INTO ks.ballast (k, v) VALUES (?, ?)", k, ByteBuffer.allocate(1 << 20));
        }
        cql.execute("DROP TABLE ks.ballast");
        node.nodetool("clearsnapshot", "--all");
        node.stop();
        assertThat(node.heap().resolve("segment-0001")).exists();
    }

    /**
     * Makes partitions 0 and 1 of the table {@code rows} wide, and also the only partition of the table {@code keys}.
     */
    private static void writeManyRows(Cql cql) {
        String insert = "INSERT INTO ks.rows (k, c, colour, size, v) VALUES (?, ?, ?, ?, 'some text')";
        for (int i = 0; i < 300; i++) {
            cql.execute(insert, 0, i, i % 7, i);
            cql.execute(insert, 1, i, i % 7, i);
            cql.execute(insert, 2 + i, 0, i % 7, i);
        }
        for (int c = 0; c < 60; c++) {
            cql.execute("INSERT INTO ks.keys (" + KEY_COLUMNS + ", c, pad) VALUES (" + KEY_VALUES + ", ?, 'pad')", c);
        }
    }

    /** Makes packed partitions, runs of one row and runs of several rows that all need a compression dictionary. */
    private static void writeDocuments(Node node) {
        String insert = "INSERT INTO ks.documents (k, c, v) VALUES (?, ?, ?)";
        for (int i = 0; i < 300; i++) {
            String document = CompressionTest.document(i);
            node.cql().execute(insert, 0, i, i < 200 ? document.substring(0, 200) : document);
            node.cql().execute(insert, 1 + i, 0, document);
        }
        await().atMost(Duration.ofMinutes(2))
                .until(() -> node.tableFigure("ks", "documents", "used_bytes")
                        < node.tableFigure("ks", "documents", "raw_bytes") / 3);
    }

    private static List<String> equalities() {
        String[] columns = KEY_COLUMNS.split(", ");
        // Splits at commas, except those inside a tuple, a list or a vector.
        String[] values = KEY_VALUES.split(", (?![^(\\[]*[)\\]])");
        return IntStream.range(0, columns.length)
                .mapToObj(i -> columns[i] + " = " + values[i])
                .toList();
    }
}
