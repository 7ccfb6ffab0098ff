package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A small table and a model of its rows. Changes overwrite and delete earlier rows, so that a read of only the heap or
 * only the SSTables gives a wrong answer. Not thread-safe.
 */
final class ModelTable {
    private static final int KEYS = 24;
    private static final int COLOURS = 3;

    final String keyspace;
    final String name;

    private final Node node;
    private final boolean indexed;
    private final Random random = new Random(1);
    private final Map<Integer, Integer> model = new TreeMap<>();
    private boolean hasView;

    /** @param indexed whether the table gets a legacy index and a storage-attached index */
    ModelTable(Node node, String keyspace, String name, boolean indexed) {
        this.node = node;
        this.keyspace = keyspace;
        this.name = name;
        this.indexed = indexed;
        // Compaction is off, so that the engine makes every file operation on the table.
        node.cql()
                .execute(
                        "CREATE TABLE " + this
                                + " (k int PRIMARY KEY, v int, legacy int, attached int, place vector<float, 2>)"
                                + " WITH memtable = 'pmem' AND compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false}");
        if (indexed) {
            node.cql().execute("CREATE INDEX ON " + this + " (legacy) USING 'legacy_local_table'");
            node.cql().execute("CREATE INDEX ON " + this + " (attached) USING 'sai'");
            await().atMost(Duration.ofMinutes(1))
                    .pollDelay(Duration.ZERO)
                    .ignoreExceptions()
                    .untilAsserted(this::assertIntact);
        }
    }

    ModelTable(Node node, String name) {
        this(node, SampleTable.KEYSPACE, name, false);
    }

    /** Creates a materialized view of the table, which {@link #assertIntact} then checks too. */
    void addView(String memtable) {
        node.cql().execute("""
                CREATE MATERIALIZED VIEW %s_view AS SELECT k, v FROM %<s WHERE k IS NOT NULL AND v IS NOT NULL
                PRIMARY KEY (v, k) WITH memtable = '%s'""".formatted(this, memtable));
        hasView = true;
        await().atMost(Duration.ofMinutes(1))
                .until(() -> !node.cql()
                        .rows("SELECT * FROM system.built_views WHERE keyspace_name = '%s' AND view_name = '%s_view'"
                                .formatted(keyspace, name))
                        .isEmpty());
    }

    ModelTable change() {
        for (int i = 0; i < KEYS / 3; i++) {
            int k = random.nextInt(KEYS);
            int v = random.nextInt(1_000_000);
            if (i % 4 == 0) {
                node.cql().execute("DELETE FROM " + this + " WHERE k = ?", k);
                model.remove(k);
            } else {
                node.cql()
                        .execute(
                                "INSERT INTO " + this
                                        + " (k, v, legacy, attached, place) VALUES (?, ?, ?, ?, [1.0, 1.0])",
                                k,
                                v,
                                v % COLOURS,
                                v % COLOURS);
                model.put(k, v);
            }
        }
        return this;
    }

    /** A copy of the model. */
    Map<Integer, Integer> rows() {
        return Map.copyOf(model);
    }

    /** Replaces the model's rows. Call this after an operation that bypasses the model, such as a restore. */
    void expect(Map<Integer, Integer> rows) {
        model.clear();
        model.putAll(rows);
    }

    void assertIntact() {
        assertThat(select("")).as("the rows of %s", this).isEqualTo(model);
        if (hasView) {
            assertThat(select("_view")).as("the rows of the view of %s", this).isEqualTo(model);
        }
        for (String column : indexed ? List.of("legacy", "attached") : List.<String>of()) {
            Map<Integer, Integer> found = new TreeMap<>();
            IntStream.range(0, COLOURS).forEach(colour -> found.putAll(select(" WHERE " + column + " = " + colour)));
            assertThat(found)
                    .as("the rows of %s by its index on %s", this, column)
                    .isEqualTo(model);
        }
    }

    Map<Integer, Integer> select(String clauses) {
        return node.cql().rows("SELECT k, v FROM " + this + clauses).stream()
                .collect(Collectors.toMap(row -> row.getInt("k"), row -> row.getInt("v")));
    }

    Path folder() {
        return node.folder(keyspace, name);
    }

    @Override
    public String toString() {
        return keyspace + "." + name;
    }
}
