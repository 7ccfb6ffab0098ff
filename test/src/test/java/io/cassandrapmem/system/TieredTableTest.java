package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static io.cassandrapmem.system.Tiers.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.Row;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tables with a disk copy on one running node: Cassandra's operations, and what a hot copy must not get wrong. */
class TieredTableTest {
    private static final IntUnaryOperator SMALL = k -> 100;
    private static final IntUnaryOperator KILOBYTES = k -> 2000;
    private static final String TIERED = "memtable = 'pmem'";

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static final Tiers TIERS = new Tiers(NODE, KEYSPACE);

    private final List<Object> created = new ArrayList<>();

    @BeforeAll
    static void start() {
        NODE.start(Tiers.options(
                "--pmem", "size=48MiB",
                "--jvm", Node.PATIENT_WRITES,
                "--set", "incremental_backups=true",
                "--set", "cdc_enabled=true",
                "--set", "commitlog_segment_size=64MiB",
                "--set", """
                memtable={configurations: {hasty: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                {directory: %s/hasty, size: 32MiB, disk_copy: true, destage_after: 1s}}}}""".formatted(NODE.scratch())));
        NODE.cql().createKeyspace(KEYSPACE);
    }

    /** The tests share one small heap. */
    @AfterEach
    void dropTablesAndAwaitTheirSpace() {
        created.forEach(table -> NODE.cql().execute("DROP TABLE " + table));
        eventually(() -> assertThat(NODE.heapFigure("pmem", "used_bytes")).isLessThan(Node.EMPTY_HEAP_BYTES));
        assertThat(TIERS.jmx().failedJobs()).isEmpty();
    }

    @Test
    void aTableThatFitsIsReadAndWrittenOnTheShortPathWithoutItsSSTables() {
        Blobs table = whole("fits", TIERED);
        table.put(0, 200, SMALL, 0);
        TIERS.flush(table.name);
        table.put(0, 200, SMALL, 0);
        long shortHits = table.figure("short_path_hits");

        table.put(0, 200, SMALL, 0);
        assertThat(table.countByKey(0, 300)).isEqualTo(200);

        assertThat(table.figure("short_path_hits") - shortHits).isEqualTo(500);
        assertThat(table.figure("hot_hits")).isEqualTo(300);
        assertThat(table.figure("hot_misses")).isZero();
        table.assertHolds(0, 200, SMALL);
        assertThat(sstableReads(table)).isZero();
        assertThat(NODE.tryPmemtool("status").orFail()).containsPattern("ks.fits +whole +100.0%");
        assertThat(NODE.tryPmemtool("spill", KEYSPACE, table.name).output()).contains("without a disk copy");
    }

    @Test
    void snapshotsAreHardLinksAndFlushesAreBackedUp() throws IOException {
        Blobs table = whole("linked", TIERED);
        table.put(0, 50, SMALL, 0);

        TIERS.jmx().snapshot("s", table);

        Path live = NODE.sstables(KEYSPACE, table.name).get(0);
        assertThat(Files.isSameFile(live, live.resolveSibling("snapshots/s").resolve(live.getFileName())))
                .isTrue();
        assertThat(Files.isSameFile(live, NODE.backups(KEYSPACE, table.name).get(0)))
                .isTrue();
        assertThat(table.figure("hot_abandons")).isZero();
    }

    @Test
    void cdcSeesEveryWrite() {
        SampleTable table = new SampleTable(NODE, "captured", Memtable.PMEM);
        created.add(table);
        NODE.cql().execute("ALTER TABLE " + table + " WITH cdc = true");

        table.load();

        assertThat(Folders.filesUnder(NODE.directory().resolve("cdc_raw")))
                .anyMatch(file -> Folders.contains(file, table.marker()));
        table.assertIntact();
    }

    @ParameterizedTest
    @ValueSource(strings = {"sai", "legacy_local_table"})
    void anIndexFindsRowsInTheDeltaAndAfterItsFlush(String kind) {
        Blobs table = whole("indexed", TIERED);
        NODE.cql().execute("ALTER TABLE " + table + " ADD colour int");
        NODE.cql().execute("CREATE INDEX ON " + table + " (colour) USING '" + kind + "'");
        IntFunction<List<Integer>> keysOf =
                colour -> NODE.cql().rows("SELECT k FROM " + table + " WHERE colour = ?", colour).stream()
                        .map(row -> row.getInt(0))
                        .toList();
        await().ignoreExceptions().until(() -> keysOf.apply(0).isEmpty());
        PreparedStatement paint = NODE.cql().session().prepare("UPDATE " + table + " SET colour = ? WHERE k = ?");
        IntStream.range(0, 4).forEach(k -> NODE.cql().session().execute(paint.bind(7, k)));
        NODE.cql().session().execute(paint.bind(8, 1));
        table.delete(2, 3);

        for (int flushes = 0; flushes < 2; flushes++) {
            assertThat(keysOf.apply(7)).containsExactlyInAnyOrder(0, 3);
            assertThat(keysOf.apply(8)).containsExactly(1);
            TIERS.flush(table.name);
        }
    }

    @Test
    void aLegacyIndexKeepsARowWhoseMapOnceHadTheValueUnderAnotherKey() {
        String table = mapsIndexedBy("VALUES", "CONTAINS 7");
        NODE.cql().execute("INSERT INTO " + table + " (k, c, m) VALUES (0, 0, {1: 7})");
        NODE.cql().execute("DELETE FROM " + table + " WHERE k = 0");
        NODE.cql().execute("INSERT INTO " + table + " (k, c, m) VALUES (0, 0, {2: 7})");
        NODE.cql().execute("INSERT INTO " + table + " (k, c, m) VALUES (0, 1, {2: 7})");

        // The first search deletes the entries that it takes for stale.
        for (int searches = 0; searches < 2; searches++) {
            assertThat(search(table, "CONTAINS 7")).containsExactly(0, 1);
        }
    }

    @Test
    void aLegacyIndexKeepsAMapsKeyWhoseValueIsReplacedAtTheSameTimestamp() {
        String table = mapsIndexedBy("KEYS", "CONTAINS KEY 1");
        for (int value = 0; value < 2; value++) {
            NODE.cql().execute("UPDATE " + table + " USING TIMESTAMP 5 SET m[1] = " + value + " WHERE k = 0 AND c = 0");
        }

        assertThat(search(table, "CONTAINS KEY 1")).containsExactly(0);
    }

    @Test
    void aDeltaIsFlushedAtItsAgeOrAtTheTablesPeriod() {
        Blobs hasty = whole("hasty", "memtable = 'hasty'");
        Blobs periodic = whole("periodic", TIERED + " AND memtable_flush_period_in_ms = 1000");
        Blobs patient = whole("patient", TIERED);

        Stream.of(patient, hasty, periodic).forEach(table -> table.put(0, 10, SMALL, 0));

        eventually(() -> assertThat(List.of(hasty, periodic)).allMatch(table -> table.figure("delta_bytes") == 0));
        assertThat(NODE.sstables(KEYSPACE, hasty.name)).isNotEmpty();
        assertThat(NODE.sstables(KEYSPACE, patient.name)).isEmpty();
        assertThat(patient.figure("delta_age_millis")).isGreaterThanOrEqualTo(1000);
    }

    @Test
    void importedRowsAreNotHiddenBehindHotEntriesAndTheRestStaysHot() {
        Blobs table = whole("imported", TIERED);
        Blobs donor = table("donor", "memtable = 'skiplist'");
        table.put(0, 100, SMALL, 0);
        donor.put(90, 110, k -> 7, 0);

        TIERS.importFrom(donor.name, table.name);

        table.assertHolds(0, 110, k -> k < 90 ? 100 : 7);
        eventually(() -> assertThat(missesOf(table, 0, 120)).isZero());
        table.assertHolds(0, 110, k -> k < 90 ? 100 : 7);
        assertThat(table.figure("hot_fills")).isBetween(20L, 30L);
        assertThat(table.figure("hot_abandons")).isZero();
    }

    @Test
    void aDropInTheMiddleOfFillsIsNoFailure() {
        Blobs donor = table("many", "memtable = 'skiplist'");
        donor.put(0, 20_000, SMALL, 0);
        Blobs table = whole("dropped", TIERED);
        TIERS.importFrom(donor.name, table.name);
        eventually(() -> assertThat(table.figure("hot_fills")).isPositive());

        NODE.cql().execute("DROP TABLE " + table);
        created.remove(table);

        assertThat(NODE.log().lines().filter(line -> line.contains("The upkeep of ks.dropped failed")))
                .isEmpty();
    }

    @Test
    void aTombstoneStaysForAsLongAsTheDiskHasItAndNoLonger() {
        Blobs table = whole("graceless", TIERED + " AND gc_grace_seconds = 0");
        TIERS.storage("disableAutoCompaction", KEYSPACE, new String[] {table.name});
        table.put(0, 2, SMALL, 0);
        table.delete(0, 2);
        TIERS.flush(table.name);
        eventually(() -> assertThat(table.figure("purge_backlog")).isEqualTo(2));

        NODE.cql().execute("INSERT INTO " + table + " (k) VALUES (0) USING TIMESTAMP 1");
        assertThat(table.countByKey(0, 2)).isZero();

        TIERS.flush(table.name);
        TIERS.compact(table.name);
        eventually(() -> assertThat(table.figure("partitions")).isZero());
        NODE.cql().execute("INSERT INTO " + table + " (k) VALUES (1) USING TIMESTAMP 1");
        assertThat(table.countByKey(0, 2)).isOne();
        assertThat(table.figure("hot_abandons")).isZero();
    }

    @Test
    void forcecompactPurgesATombstoneInTheCopyToo() {
        Blobs table = whole("forced", TIERED);
        table.delete(0, 2);
        TIERS.flush(table.name);

        TIERS.storage("forceCompactionKeysIgnoringGcGrace", KEYSPACE, table.name, new String[] {"1"});

        eventually(() -> assertThat(table.figure("partitions")).isOne());
    }

    @Test
    void expiredValuesLeaveTheCopyAndTheirSSTablesGo() {
        Blobs table = whole("expiring", TIERED + " AND gc_grace_seconds = 0");
        table.put(0, 500, KILOBYTES, 2);
        TIERS.flush(table.name);

        eventually(() -> assertThat(table.figure("used_bytes")).isLessThan(200_000));
        eventually(() -> {
            TIERS.compact(table.name);
            assertThat(NODE.sstables(KEYSPACE, table.name)).isEmpty();
        });

        eventually(() -> assertThat(table.figure("partitions")).isZero());
    }

    @Test
    void noRowIsMissingWhileAWholeTableOutgrowsItsHeapAndThenTheHotSetStays() {
        Blobs table = whole("outgrown", TIERED);
        int old = 2000;
        int all = 30_000;
        table.put(0, old, KILOBYTES, 0);

        CompletableFuture<Void> growing = CompletableFuture.runAsync(() -> table.put(old, all, KILOBYTES, 0));
        do {
            assertThat(table.countByKey(0, old)).isEqualTo(old);
            assertThat(NODE.cql().rows("SELECT k FROM " + table).stream().filter(row -> row.getInt(0) < old))
                    .hasSize(old);
        } while (!growing.isDone());
        growing.join();

        assertThat(TIERS.state(table.name)).isEqualTo("partial");
        assertThat(table.figure("hot_abandons")).isZero();
        eventually(() -> assertThat(missesOf(table, all - 300, all)).isZero());
        assertThat(table.figure("hot_evictions")).isPositive();

        table.assertHolds(0, all, KILOBYTES);
        assertThat(table.countByKey(old, all - 300)).isEqualTo(all - 300 - old);
        assertThat(missesOf(table, all - 300, all))
                .as("misses after a scan, and a read of every key")
                .isLessThan(15);
        TIERS.verify(table.name);
    }

    @Test
    void noWriteFailsWhenLargeRowsFollowSmallOnesOrARowIsLargerThanTheHeapsRoom() {
        Blobs table = whole("mixed", TIERED);
        IntUnaryOperator sizes = k -> k < 20_000 ? 1000 : k < 20_100 ? 200_000 : 25_000_000;
        table.put(0, 20_100, sizes, 0);
        table.put(20_100, 20_101, sizes, 0);
        table.put(0, 100, sizes, 0);
        table.delete(0, 50);

        table.assertHolds(50, 20_101, sizes);
        assertThat(NODE.log()).contains("Writes to ks.mixed go to Cassandra's own memory");
        TIERS.flush(table.name);
        TIERS.awaitState(table.name, "partial");
        assertThat(table.countByKey(0, 200)).isEqualTo(150);
        table.assertHolds(50, 20_101, sizes);
    }

    @Test
    void aDamagedEntryIsReadFromTheDiskEvenInTheMiddleOfAPartition() throws IOException {
        NODE.cql().execute("CREATE TABLE ks.torn (k int, c int, v blob, PRIMARY KEY (k, c)) WITH memtable = 'hasty'");
        created.add("ks.torn");
        TIERS.awaitState("torn", "whole");
        for (int c = 0; c < 300; c++) {
            NODE.cql().execute("INSERT INTO ks.torn (k, c, v) VALUES (0, ?, ?)", c, Blobs.value(c, 1000));
        }
        TIERS.flush("torn");

        Folders.damage(NODE.scratch().resolve("hasty/segment-0000"), Blobs.value(200, 1000));

        List<Row> rows = NODE.cql().rows("SELECT v FROM ks.torn WHERE k = 0");
        assertThat(rows.stream().map(row -> row.getByteBuffer(0)))
                .isEqualTo(IntStream.range(0, 300)
                        .mapToObj(c -> Blobs.value(c, 1000))
                        .toList());
        assertThat(NODE.tableFigure(KEYSPACE, "torn", "hot_abandons")).isOne();
        TIERS.awaitState("torn", "whole");
        TIERS.verify("torn");
    }

    @Test
    void rowsThatAScrubDropsFromTheDiskLeaveTheCopy() throws IOException {
        Blobs table =
                whole("scrubbed", TIERED + " AND compression = {'class': 'LZ4Compressor', 'chunk_length_in_kb': 4}");
        table.put(0, 100, KILOBYTES, 0);
        TIERS.flush(table.name);
        Folders.damage(NODE.sstables(KEYSPACE, table.name).get(0), Blobs.value(50, 2000));

        // Cassandra's scrub repairs the SSTable, and then fails one of its own assertions about the damaged chunk.
        NODE.tryNodetool("scrub", "--no-snapshot", KEYSPACE, table.name);

        assertThat(table.countByKey(0, 100)).isBetween(1, 99);
        TIERS.awaitState(table.name, "whole");
        assertThat(table.countByKey(0, 100)).isBetween(1, 99);
    }

    @Test
    void aTableWhoseReadsNeedSSTablesSaysWhyItHasNoCopy() {
        Blobs table = whole("repaired", TIERED);
        table.put(0, 10, SMALL, 0);

        NODE.cql()
                .execute("ALTER TABLE " + table + " WITH compaction = {'class': 'SizeTieredCompactionStrategy',"
                        + " 'only_purge_repaired_tombstones': true}");

        TIERS.awaitState(table.name, "off");
        assertThat(TIERS.figures(table.name).getString("hot_copy_off_because")).contains("only_purge_repaired");
        assertThat(table.countByKey(0, 20)).isEqualTo(10);
    }

    private Blobs table(String name, String options) {
        Blobs table = new Blobs(NODE, name, options);
        created.add(table);
        return table;
    }

    private Blobs whole(String name, String options) {
        Blobs table = table(name, options);
        TIERS.awaitState(name, "whole");
        return table;
    }

    private static long missesOf(Blobs table, int from, int to) {
        long before = table.figure("hot_misses");
        table.countByKey(from, to);
        return table.figure("hot_misses") - before;
    }

    /** Returns how many reads and scans of the table have used an SSTable. */
    private static long sstableReads(Blobs table) {
        return Stream.of("SSTablesPerReadHistogram", "SSTablesPerRangeReadHistogram")
                .flatMapToLong(metric -> LongStream.of(TIERS.jmx().tableBuckets(KEYSPACE, table.name, metric))
                        .skip(1))
                .sum();
    }

    /** Creates a table with a legacy index on a part of its map, and waits until the index serves the relation. */
    private String mapsIndexedBy(String part, String relation) {
        String table = KEYSPACE + ".map_" + part;
        NODE.cql()
                .execute("CREATE TABLE " + table + " (k int, c int, m map<int, int>, PRIMARY KEY (k, c)) WITH "
                        + TIERED);
        created.add(table);
        NODE.cql().execute("CREATE INDEX ON " + table + " (" + part + "(m)) USING 'legacy_local_table'");
        await().ignoreExceptions().until(() -> search(table, relation).isEmpty());
        return table;
    }

    private static List<Integer> search(String table, String relation) {
        return NODE.cql().rows("SELECT c FROM " + table + " WHERE m " + relation).stream()
                .map(row -> row.getInt(0))
                .toList();
    }
}
