package io.cassandrapmem.system.differential;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.system.Cluster;
import io.cassandrapmem.system.Medium;
import io.cassandrapmem.system.Memtable;
import io.cassandrapmem.system.Node;
import io.cassandrapmem.system.Tiers;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/**
 * Compares tables with a disk copy with stock tables, under random statements and every event that a hot copy must
 * follow. After each event, each hot entry is also compared with the disk. {@code -Dseed=N} picks another run, and
 * {@code -Dsoak=true} runs long, from a new seed unless a seed is given.
 */
class TieredDifferentialTest {
    private static final boolean SOAK = Boolean.getBoolean("soak");
    private static final long SEED = Long.getLong("seed", SOAK ? System.currentTimeMillis() : 1);
    private static final int LIVES = SOAK ? 4 : 2;
    private static final int EVENTS_PER_LIFE = SOAK ? 7 : 4;
    private static final int STEPS_PER_SPELL = SOAK ? 15 : 5;
    private static final String HEAP_ONLY = "alone";

    /** Room for a few partitions of each table, so that the copies are partial and evict all the time. */
    private static final String TINY_COPIES = Tiers.hotShare(300);

    private static final String LARGE_COPIES = Tiers.hotShare(700_000);

    @AutoClose
    private final Node node = new Node(Medium.MEMORY);

    private final Tiers tiers = new Tiers(node, Twins.KEYSPACE);
    private final Tally tally = new Tally();
    private final Dice dice = new Dice(SEED);
    private final List<Trial> trials = new ArrayList<>();
    private final Map<String, Long> totals = new TreeMap<>();
    private final Set<String> statesSeen = new TreeSet<>();
    private boolean areCopiesTiny;
    private int upheavals;

    private record Trial(Workload workload, Twins twins) {
        String subject() {
            return twins.subject.table();
        }

        String reference() {
            return twins.reference.table();
        }
    }

    @Test
    void answersAsStockDoesThroughEveryEvent() {
        start();
        List<Map.Entry<String, Runnable>> events = new ArrayList<>();
        for (int life = 0; life < LIVES; life++) {
            for (int count = 0; count < EVENTS_PER_LIFE; count++) {
                if (events.isEmpty()) {
                    events.addAll(events().entrySet());
                }
                Map.Entry<String, Runnable> event = events.remove(dice.below(events.size()));
                System.out.println("Seed " + SEED + ": " + event.getKey());
                event.getValue().run();
                spell();
            }
            restart(life % 2 == 1);
            spell();
        }

        countFigures();
        System.out.println("Seed " + SEED + " with a disk copy: " + tally + "; " + totals);
        tally.assertSubstantial();
        assertThat(totals)
                .allSatisfy((figure, total) -> assertThat(total).as(figure).isPositive());
        assertThat(statesSeen).contains("partial", "whole");
        assertThat(node.log()
                        .lines()
                        .filter(line -> line.contains("The upkeep of") || line.contains("differs from the disk")))
                .isEmpty();
        node.kill();
        assertThat(node.heapFindings()).isEmpty();
    }

    private void start() {
        node.start(optionsOf(node));
        node.cql().createKeyspace(Twins.KEYSPACE);
        Schemas schemas = new Schemas(dice.fork());
        for (int number = 0; number < Schemas.TABLES_PER_PASS; number++) {
            Workload workload = new Workload(schemas.next(), dice.fork());
            Twins twins = new Twins(node.cql(), workload.table(), tally, "To replay, give -Dseed=" + SEED);
            workload.creation().forEach(twins::run);
            trials.add(new Trial(workload, twins));
        }
        spell();
    }

    private static String[] optionsOf(Node node, String... more) {
        String heapOnly = """
                memtable={configurations: {%s: {class_name: io.cassandrapmem.PmemMemtable, parameters:
                {directory: %s/alone, size: 256MiB, durability: process}}}}""".formatted(HEAP_ONLY, node.scratch());
        return Tiers.options(Stream.concat(
                        Stream.of(
                                "--set", "counter_cache_size=0MiB", "--set", "auto_snapshot=false", "--set", heapOnly),
                        Stream.of(more))
                .toArray(String[]::new));
    }

    /** Scrub is left out, because Cassandra 5.0.9's scrub drops partitions that have a range tombstone. */
    private Map<String, Runnable> events() {
        Map<String, Runnable> events = new LinkedHashMap<>();
        events.put("flush", () -> tiers.flush(subjects()));
        events.put("compaction with no grace", this::compactWithoutGrace);
        events.put(
                "import",
                () -> someTrials()
                        .forEach(trial -> tiers.importFrom(newDonor(trial), trial.subject(), trial.reference())));
        events.put(
                "stream",
                () -> someTrials()
                        .forEach(trial -> tiers.streamFrom(newDonor(trial), trial.subject(), trial.reference())));
        events.put("rewrite", () -> {
            tiers.flush(subjects());
            tiers.storage("upgradeSSTables", Twins.KEYSPACE, false, subjects());
            tiers.storage("garbageCollect", "CELL", 1, Twins.KEYSPACE, subjects());
        });
        events.put(
                "schema change or TRUNCATE",
                () -> someTrials()
                        .forEach(trial -> trial.workload.upheaval(upheavals++).forEach(trial.twins::run)));
        events.put("ALTER out and in", () -> {
            Trial trial = dice.pick(trials);
            for (String memtable : List.of(areCopiesTiny ? Memtable.STOCK : HEAP_ONLY, Memtable.PMEM)) {
                alter(trial.subject(), "memtable = '" + memtable + "'");
                spell(trial);
            }
        });
        if (SOAK) {
            events.put("bootstrap, cleanup and decommission", this::loseAndRegainRanges);
            events.put("kill", () -> {
                countFigures();
                tiers.kill();
                node.start();
            });
        }
        return events;
    }

    /** The rows of the lost ranges change on the other node, so an entry that outlives the cleanup would show. */
    private void loseAndRegainRanges() {
        try (Node peer = new Node(Medium.MEMORY, "127.0.0." + (Node.HOST + 1))) {
            peer.start(optionsOf(
                    peer, "--seed", node.address(), "--jvm", "-Dcassandra.batchlog.replay_timeout_in_ms=2000"));
            Cluster.awaitAgreement(node, peer);
            spell();
            node.nodetool("flush", Twins.KEYSPACE);
            node.nodetool("cleanup", Twins.KEYSPACE);
            spell();
            new Tiers(peer, Twins.KEYSPACE).verify(subjects());
            peer.nodetool("decommission", "--force");
        }
        // A returning SSTable can name this node, and Cassandra would then skip unflushed writes in a replay.
        node.nodetool("flush", Twins.KEYSPACE);
    }

    /** A purge is visible to a later write with an old timestamp, so both twins must purge at the same step. */
    private void compactWithoutGrace() {
        List<Trial> some = someTrials();
        String[] tables = some.stream()
                .flatMap(trial -> Stream.of(trial.subject(), trial.reference()))
                .toArray(String[]::new);
        tiers.flush(tables);
        Tiers.sleep(1100);
        Stream.of(tables).forEach(table -> alter(table, "gc_grace_seconds = 0"));
        tiers.compact(tables);
        some.forEach(trial ->
                Tiers.eventually(() -> assertThat(tiers.figures(trial.subject()).getLong("purge_backlog"))
                        .as("old tombstones in the hot copy of %s", trial.subject())
                        .isZero()));
        Stream.of(tables).forEach(table -> alter(table, "gc_grace_seconds = 864000"));
    }

    /** Writes random rows to a new table with the twins' schema, and returns its name. */
    private String newDonor(Trial trial) {
        Twins.Side donor =
                new Twins.Side(trial.workload.table().name() + "_donor" + dice.below(1_000_000), Memtable.STOCK);
        trial.twins.runOnThird(
                donor, new Step.TableChange(Fragment.cql(trial.workload.table().definition())));
        Stream.generate(trial.workload::nextWrite).limit(20).forEach(step -> trial.twins.runOnThird(donor, step));
        return donor.table();
    }

    private void restart(boolean losesHeap) {
        countFigures();
        tiers.kill();
        if (losesHeap) {
            tiers.deleteHeap();
        }
        areCopiesTiny = !areCopiesTiny;
        node.start("--jvm", areCopiesTiny ? TINY_COPIES : LARGE_COPIES);
    }

    private void spell() {
        trials.forEach(this::spell);
        tiers.verify(subjects());
        trials.forEach(trial -> statesSeen.add(tiers.state(trial.subject())));
    }

    private void spell(Trial trial) {
        for (int step = 0; step < STEPS_PER_SPELL; step++) {
            trial.twins.run(trial.workload.next());
            trial.twins.run(trial.workload.nextReadOfOnePartition());
        }
        trial.twins.run(trial.workload.readEverything());
    }

    private List<Trial> someTrials() {
        return Stream.generate(() -> dice.pick(trials)).distinct().limit(3).toList();
    }

    private String[] subjects() {
        return trials.stream().map(Trial::subject).toArray(String[]::new);
    }

    private void alter(String table, String option) {
        node.cql().execute("ALTER TABLE " + Twins.KEYSPACE + "." + table + " WITH " + option);
    }

    private void countFigures() {
        for (String figure : List.of("hot_hits", "hot_misses", "hot_fills", "hot_evictions", "short_path_hits")) {
            trials.forEach(
                    trial -> totals.merge(figure, tiers.figures(trial.subject()).getLong(figure), Long::sum));
        }
    }
}
