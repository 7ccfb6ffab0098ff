package io.cassandrapmem.system.differential;

import static io.cassandrapmem.system.differential.Twins.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.cassandrapmem.system.Medium;
import io.cassandrapmem.system.Memtable;
import io.cassandrapmem.system.Node;
import io.cassandrapmem.system.Tiers;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/**
 * Tests that indexes and views give the same answers as on stock tables, with rows in the heap or in SSTables, and
 * after builds, kills, spills and ALTERs. {@code -Dseed=N} picks another run.
 */
class IndexDifferentialTest {
    private static final boolean SOAK = Boolean.getBoolean("soak");
    private static final long SEED = Long.getLong("seed", 1);
    private static final int STEPS_PER_SPELL = SOAK ? 300 : 15;

    @AutoClose
    private final Node node = new Node(Medium.MEMORY);

    private final Tally tally = new Tally();
    private final Dice dice = new Dice(SEED);
    private final List<Trial> trials = new ArrayList<>();

    private record Trial(IndexedTable indexed, Workload workload, Twins twins) {
        String subject() {
            return twins.subject.table();
        }
    }

    @Test
    void throughBuildsKillsSpillsAndAlters() {
        start();

        node.killAndStart();
        // Queries without waiting, because an index in the heap must be usable immediately after a restart.
        trials.forEach(trial -> assertThat(trial.twins
                        .runOn(trial.twins.subject, trial.workload.read(trial.indexed.search()))
                        .isBreakdown())
                .isFalse());
        spell();
        assertInTheHeapAlone();

        node.tryPmemtool("spill").orFail();
        spell();
        node.nodetool("rebuild_index", KEYSPACE, "sai_subject", "sai_subject_v1", "sai_subject_a_set");
        node.nodetool("rebuild_index", KEYSPACE, "legacy_subject", "legacy_subject_v1", "legacy_subject_a_set");
        node.killAndStart();
        spell();
        node.tryPmemtool("absorb").orFail();
        spell();
        assertInTheHeapAlone();

        for (String memtable : List.of(Memtable.STOCK, Memtable.PMEM)) {
            trials.forEach(trial -> node.cql()
                    .execute("ALTER TABLE %s.%s WITH memtable = '%s'".formatted(KEYSPACE, trial.subject(), memtable)));
            spell();
        }
        assertInTheHeapAlone();
        // If CREATE INDEX meets a running compaction, stock's SAI can leave the new SSTable out of all indexes.
        node.nodetool("disableautocompaction", KEYSPACE, "sai_reference");
        for (Trial trial : trials) {
            if (trial.indexed.kind == IndexedTable.Kind.STATIC_SAI) {
                continue;
            }
            String name = trial.indexed.kind == IndexedTable.Kind.VIEW ? "view" : "v1";
            trial.twins.run(trial.indexed.drop(name));
            Stream.generate(trial.workload::nextWrite).limit(20).forEach(trial.twins::run);
            trial.twins.run(trial.indexed.create(name));
        }
        spell();
        // Stock's snapshot fails on an SSTable whose index has been dropped and created again since a restart.
        node.nodetool("compact", KEYSPACE, "sai_reference");
        trials.forEach(trial -> trial.twins.run(new Step.TableChange(Fragment.cql("TRUNCATE $table"))));
        spell();

        System.out.println("Seed " + SEED + " with indexes: " + tally);
        tally.assertSubstantial();
        node.kill();
        assertThat(node.heapFindings()).isEmpty();
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void withADiskCopyThroughBuildsKillsFlushesAndALostHeap() {
        Tiers tiers = new Tiers(node, KEYSPACE);
        start("--pmem", "disk_copy=true");
        tiers.flush();
        spell();
        node.killAndStart();
        spell();
        tiers.compact();
        spell();
        node.kill();
        tiers.deleteHeap();
        node.start();
        spell();
        trials.forEach(trial -> trial.twins.run(new Step.TableChange(Fragment.cql("TRUNCATE $table"))));
        spell();

        tally.assertSubstantial();
        tiers.awaitState("view_subject_view", "whole");
        tiers.verify();
    }

    /** Starts the node, creates the tables, writes to them, and then creates their indexes and views. */
    private void start(String... options) {
        node.start(options).cql().createKeyspace(KEYSPACE);
        for (IndexedTable.Kind kind : IndexedTable.Kind.values()) {
            IndexedTable indexed = new IndexedTable(kind, dice.fork());
            Trial trial = new Trial(
                    indexed,
                    new Workload(indexed.table, dice.fork()),
                    new Twins(node.cql(), indexed.table, tally, "-Dseed=" + SEED));
            trial.workload.creation().forEach(trial.twins::run);
            Stream.generate(trial.workload::nextWrite)
                    .limit(kind == IndexedTable.Kind.STATIC_SAI ? 0 : 100)
                    .forEach(trial.twins::run);
            indexed.targets().keySet().stream().sorted().map(indexed::create).forEach(trial.twins::run);
            trials.add(trial);
        }
        spell();
    }

    private void spell() {
        long indexes = trials.stream()
                .filter(trial -> trial.indexed.kind != IndexedTable.Kind.VIEW)
                .mapToLong(trial -> trial.indexed.targets().size())
                .sum();
        await().atMost(Duration.ofMinutes(2)).pollDelay(Duration.ZERO).untilAsserted(() -> {
            assertThat(node.cql().rows("SELECT * FROM system.\"IndexInfo\" WHERE table_name = ?", KEYSPACE))
                    .hasSize(2 * (int) indexes);
            assertThat(node.cql().rows("SELECT * FROM system_views.sai_column_indexes"))
                    .allMatch(index -> index.getBoolean("is_queryable"));
            assertThat(node.cql().rows("SELECT * FROM system.built_views")).hasSize(2);
        });
        for (Trial trial : trials) {
            for (int step = 0; step < STEPS_PER_SPELL; step++) {
                trial.twins.run(trial.workload.nextWrite());
                trial.twins.run(trial.workload.read(trial.indexed.search()));
                trial.twins.run(trial.workload.read(trial.indexed.search()));
            }
        }
    }

    private void assertInTheHeapAlone() {
        for (String table :
                List.of("sai_subject", "static_sai_subject", "legacy_subject", "view_subject", "view_subject_view")) {
            node.awaitAbsorbed(KEYSPACE, table);
        }
    }
}
