package io.cassandrapmem.system.differential;

import static io.cassandrapmem.system.differential.Fragment.cql;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.system.Medium;
import io.cassandrapmem.system.Node;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Compares pmem tables with stock tables under random statements, schema changes and kills. {@code -Dseed=N} picks
 * another run, {@code -Dtable=t3} runs only one of its tables, and {@code -Dsoak=true} runs long, from a new seed
 * unless a seed is given.
 */
@ParameterizedClass(name = "on {0}")
@EnumSource(Medium.class)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class DifferentialTest {
    private static final boolean SOAK = Boolean.getBoolean("soak");
    private static final long SEED = Long.getLong("seed", SOAK ? System.currentTimeMillis() : 1);
    private static final int TABLES = Schemas.TABLES_PER_PASS * (SOAK ? 3 : 1);
    private static final int KILLS = SOAK ? 20 : 2;
    private static final int STEPS_PER_SPELL = SOAK ? 400 : 60;

    private static Node node;
    private final Medium medium;
    private final Tally tally = new Tally();

    private record Trial(int number, Workload workload, Twins twins) {
        void run(List<Step> steps) {
            steps.forEach(twins::run);
        }

        void runSpell() {
            for (int step = 0; step < STEPS_PER_SPELL; step++) {
                twins.run(workload.next());
            }
            compareEverything();
        }

        void compareEverything() {
            twins.run(workload.readEverything());
        }
    }

    DifferentialTest(Medium medium) {
        this.medium = medium;
    }

    @BeforeParameterizedClassInvocation
    static void start(Medium medium) {
        node = new Node(medium);
        node.startWithAuthentication(
                // Without the cache, each counter increment reads the table.
                "--set",
                "counter_cache_size=0MiB",
                // A request whose permissions are not cached takes the ordinary path.
                "--set",
                "permissions_validity=1h",
                "--set",
                "roles_validity=1h",
                // TRUNCATE and DROP run different code with and without auto_snapshot.
                "--set",
                "auto_snapshot=" + (medium == Medium.FILE));
        node.cql().createKeyspace(Twins.KEYSPACE);
        node.cql().execute("GRANT ALL ON KEYSPACE " + Twins.KEYSPACE + " TO " + Node.USER);
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    @Test
    @Order(1)
    void preparedBatchesAndRowsTakeTheShortPathInPackedAndWidePartitions() {
        ByteBuffer key = ByteBuffer.allocate(Integer.BYTES);
        Table table = new Table(
                "short",
                Table.Kind.PLAIN,
                List.of(new Table.Key("p", Domain.sequence(Scalar.INT, 1), false)),
                List.of(List.of(key)),
                List.of(new Table.Key("c", Domain.sequence(Scalar.INT, 1001), true)),
                Stream.of(Scalar.BIGINT, Scalar.INT, Scalar.UUID)
                        .map(type -> new Table.Column("v_" + type.cql(), type, false))
                        .toList(),
                List.of());
        Dice dice = new Dice(SEED);
        Clock clock = new Clock(dice, true);
        Writes writes = new Writes(table, dice, clock);
        Workload workload = new Workload(table, dice);
        Twins twins = new Twins(node.cql(), table, tally, replay(table));
        Consumer<Fragment> write = cql -> {
            long hits = shortPathHits();
            Step step = new Step.Write(cql, clock.nowSeconds(), clock.timestamp());
            twins.run(step);
            assertThat(shortPathHits() - hits).as("%s", step).isEqualTo(twins.routeOf(step) == Route.TEXT ? 0 : 1);
        };
        workload.creation().forEach(twins::run);
        // The first write caches the permissions for the table.
        twins.run(new Step.Write(writes.rowsOf(List.of(key)), clock.nowSeconds(), clock.timestamp()));

        for (int fills : new int[] {0, 4}) {
            Stream.generate(writes::fill).limit(fills).forEach(write);
            Stream.generate(() -> writes.rowsOf(List.of(key))).limit(45).forEach(write);
            twins.run(new Step.Read(cql("SELECT * FROM $table"), clock.nowSeconds(), 1000, Integer.MAX_VALUE));
        }

        assertThat(node.tableFigure(Twins.KEYSPACE, twins.subject.table(), "used_bytes"))
                .as("the size of the one partition, which is wide above 8 KiB")
                .isGreaterThan(16 << 10);
    }

    /** Comes last, because it leaves the short path off. */
    @Test
    @Order(Integer.MAX_VALUE)
    void answersAsStockDoesAcrossKills() {
        List<Trial> trials = trials();
        trials.forEach(trial -> trial.run(trial.workload.creation()));
        for (int life = 0; life < KILLS; life++) {
            trials.forEach(Trial::runSpell);
            if (life % 2 == 0) {
                flushSubjects(trials);
            }
            for (Trial trial : trials) {
                trial.run(trial.workload.upheaval(trial.number + 4 * life + 3 * medium.ordinal()));
                trial.runSpell();
            }
            assertThat(shortPathHits()).isGreaterThan(50);
            node.kill();
            node.start("--pmem", "short_path=" + (life < KILLS - 1));
            trials.forEach(Trial::compareEverything);
        }
        trials.forEach(Trial::runSpell);
        assertThat(shortPathHits()).isZero();

        System.out.println("Seed " + SEED + " on " + medium + ": " + tally);
        tally.assertSubstantial();
    }

    @Test
    void noticesThatOneSideMissedAWrite() {
        Table table = new Table(
                "missed",
                Table.Kind.PLAIN,
                List.of(new Table.Key("p", Domain.sequence(Scalar.INT, 1), false)),
                List.of(),
                List.of(),
                List.of(new Table.Column("v", Scalar.INT, false)),
                List.of());
        Workload workload = new Workload(table, new Dice(SEED));
        Twins twins = new Twins(node.cql(), table, tally, replay(table));
        workload.creation().forEach(twins::run);
        Fragment update = cql("UPDATE $table SET v = 1 WHERE p = 1");
        twins.run(new Step.Write(update, 0, 10L));
        twins.run(workload.readEverything());

        // Writes the same value to the reference alone, so that the tables differ only in WRITETIME.
        twins.runOn(twins.reference, new Step.Write(update, 0, 11L));

        assertThatThrownBy(() -> twins.run(workload.readEverything()))
                .isInstanceOf(AssertionError.class)
                .hasMessageContainingAll("disagree", "SELECT", "CREATE TABLE", "-Dseed=" + SEED)
                .hasMessageContainingAll("0x000000000000000a", "0x000000000000000b");
    }

    private static long shortPathHits() {
        return node.cql()
                .execute("SELECT sum(short_path_hits) FROM system_pmem.tables")
                .one()
                .getLong(0);
    }

    private List<Trial> trials() {
        Dice dice = new Dice(SEED * Medium.values().length + medium.ordinal());
        Schemas schemas = new Schemas(dice.fork());
        List<Trial> trials = new ArrayList<>();
        for (int number = 0; number < TABLES; number++) {
            Table table = schemas.next();
            Workload workload = new Workload(table, dice.fork());
            if (System.getProperty("table", table.name()).equals(table.name())) {
                trials.add(new Trial(number, workload, new Twins(node.cqlAsUser(), table, tally, replay(table))));
            }
        }
        return trials;
    }

    /** Flushes only the pmem tables. The stock tables get SSTables at each restart, from commit log replay. */
    private static void flushSubjects(List<Trial> trials) {
        node.nodetool(Stream.concat(
                        Stream.of("flush", Twins.KEYSPACE), trials.stream().map(trial -> trial.twins.subject.table()))
                .toArray(String[]::new));
    }

    private String replay(Table table) {
        return "On %s. To replay: mvn test -pl test -am -Dtest=DifferentialTest -Dseed=%d -Dsoak=%b -Dtable=%s"
                .formatted(medium, SEED, SOAK, table.name());
    }
}
