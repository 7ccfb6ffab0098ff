package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import com.datastax.oss.driver.api.core.cql.Row;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Predicate;

/** A table and a model of what it must hold. Partition 0 is wide and the others are small. Not thread-safe. */
final class SampleTable {
    static final String KEYSPACE = "ks";
    static final int COLOURS = 7;
    private static final int PARTITIONS = 40;
    private static final int WIDE_ROWS = 300;

    record Entry(int p, int c, int colour, String text) {
        static Entry of(Row row) {
            return new Entry(row.getInt("p"), row.getInt("c"), row.getInt("colour"), row.getString("text"));
        }
    }

    final String name;
    private final Cql cql;
    private final Map<List<Integer>, Entry> model = new HashMap<>();
    private int loads;

    SampleTable(Node node, String name, String memtable) {
        this(node.cql(), name, memtable);
    }

    SampleTable(Cql cql, String name, String memtable) {
        this.cql = cql;
        this.name = name;
        create("memtable = '" + memtable + "'");
    }

    static SampleTable loaded(Node node, String name, String memtable) {
        SampleTable table = new SampleTable(node, name, memtable);
        table.load();
        return table;
    }

    /** Text that is in each of this table's rows and nowhere else. */
    String marker() {
        return "marker<" + name + ">";
    }

    /** Writes rows. Each call overwrites some earlier rows, leaves others unchanged, adds some, and deletes one. */
    void load() {
        loads++;
        for (int p = 0; p < PARTITIONS; p++) {
            List<String> inserts = new ArrayList<>();
            for (int c = loads; c < loads + (p == 0 ? WIDE_ROWS : 3); c++) {
                Entry entry = new Entry(p, c, (p + c + loads) % COLOURS, marker() + loads);
                model.put(List.of(p, c), entry);
                inserts.add("INSERT INTO %s (p, c, colour, text) VALUES (%d, %d, %d, '%s');"
                        .formatted(this, p, c, entry.colour, entry.text));
            }
            cql.execute("BEGIN UNLOGGED BATCH " + String.join(" ", inserts) + " APPLY BATCH");
        }
        cql.execute("DELETE FROM " + this + " WHERE p = 1 AND c = 2");
        model.remove(List.of(1, 2));
    }

    void overwrite(int p, int c, String text) {
        Entry entry = model.compute(List.of(p, c), (key, old) -> new Entry(p, c, old.colour, text));
        cql.execute("UPDATE " + this + " SET text = ? WHERE p = ? AND c = ?", entry.text, p, c);
    }

    void truncate() {
        cql.execute("TRUNCATE " + this);
        model.clear();
    }

    /** Drops the table, and returns the id that the table had. */
    UUID drop() {
        UUID id = schema().getUuid("id");
        cql.execute("DROP TABLE " + this);
        model.clear();
        return id;
    }

    void createAgain(UUID id) {
        create("memtable = '" + Memtable.PMEM + "' AND ID = " + id);
    }

    /** This table's row of {@code system_schema.tables}, or null. */
    Row schema() {
        return rowIn("system_schema.tables");
    }

    /** This table's row of {@code system_pmem.tables}, or null. */
    Row usage() {
        return rowIn("system_pmem.tables");
    }

    long partitions() {
        return model.values().stream().map(Entry::p).distinct().count();
    }

    List<Entry> entries(Predicate<Entry> filter) {
        return model.values().stream().filter(filter).toList();
    }

    List<Entry> entries() {
        return entries(entry -> true);
    }

    /** Runs {@code SELECT * FROM source}. The source is a table or a view, and may be followed by a WHERE clause. */
    List<Entry> select(String source) {
        return cql.rows("SELECT * FROM " + source).stream().map(Entry::of).toList();
    }

    void assertIntact() {
        assertThat(select(toString())).as("a scan of %s", this).containsExactlyInAnyOrderElementsOf(entries());
        for (int p : List.of(0, 1)) {
            assertThat(select(this + " WHERE p = " + p))
                    .as("partition %d of %s", p, this)
                    .containsExactlyInAnyOrderElementsOf(entries(entry -> entry.p == p));
        }
    }

    /**
     * Checks a query for each colour against the model.
     *
     * @param source this table, if it has an index on {@code colour}, or a view whose partition key is {@code colour}
     */
    void assertFoundByColourIn(String source) {
        for (int i = 0; i < COLOURS; i++) {
            int colour = i;
            assertThat(select(source + " WHERE colour = " + colour))
                    .as("colour %d in %s", colour, source)
                    .containsExactlyInAnyOrderElementsOf(entries(entry -> entry.colour == colour));
        }
    }

    @Override
    public String toString() {
        return KEYSPACE + "." + name;
    }

    private void create(String options) {
        cql.execute(
                "CREATE TABLE " + this + " (p int, c int, colour int, text text, PRIMARY KEY (p, c)) WITH " + options);
    }

    private Row rowIn(String catalogue) {
        return cql.execute(
                        "SELECT * FROM " + catalogue + " WHERE keyspace_name = ? AND table_name = ? ALLOW FILTERING",
                        KEYSPACE,
                        name)
                .one();
    }
}
