package io.cassandrapmem.system.differential;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import io.cassandrapmem.system.Cql;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Compares pmem tables with stock tables in a cluster, under random statements. The nodes take turns as coordinators.
 * Not thread-safe.
 */
public final class ReplicatedTwins {
    private final List<Trial> trials = new ArrayList<>();
    private final Tally tally = new Tally();
    private final List<Cql> nodes;
    private final Dice dice;
    private ConsistencyLevel writeLevel = ConsistencyLevel.ALL;
    private Cql reader;

    private record Trial(Workload workload, Twins twins) {}

    /** Creates the tables. The caller must then wait until the nodes agree on the schema. */
    public ReplicatedTwins(List<Cql> nodes, String keyspace, long seed) {
        this.nodes = nodes;
        this.reader = nodes.get(0);
        this.dice = new Dice(seed);
        Schemas schemas = new Schemas(dice.fork());
        for (int number = 0; number < Schemas.TABLES_PER_PASS; number++) {
            // A table keeps one coordinator for its writes, because a coordinator's clock orders list elements.
            Cql writer = nodes.get(number % nodes.size());
            Twins.Target target = new Twins.Target(
                    keyspace,
                    step -> step instanceof Step.Read ? reader : step instanceof Step.Write ? writer : nodes.get(0),
                    step -> step instanceof Step.Read ? ConsistencyLevel.QUORUM : writeLevel);
            Workload workload = new Workload(schemas.next(), dice.fork(), false);
            Twins twins = new Twins(target, workload.table(), tally, "To replay, give -Dseed=" + seed);
            workload.creation().forEach(twins::run);
            trials.add(new Trial(workload, twins));
        }
    }

    /** Returns the names of the pmem tables. */
    public List<String> subjects() {
        return trials.stream().map(trial -> trial.twins.subject.table()).toList();
    }

    /**
     * Runs random statements on each table, and a read of one partition after each statement. Reads are at QUORUM.
     *
     * @param level the consistency level of the writes
     */
    public void run(int stepsPerTable, ConsistencyLevel level) {
        writeLevel = level;
        for (Trial trial : trials) {
            Stream.generate(trial.workload::next)
                    .filter(step -> !RandomTables.tiesDeletions(step) && !deletesCounters(step, trial.workload.table()))
                    .limit(stepsPerTable)
                    .forEach(step -> {
                        trial.twins.run(step);
                        reader = dice.pick(nodes);
                        trial.twins.run(trial.workload.nextReadOfOnePartition());
                    });
            trial.twins.run(trial.workload.readEverything());
        }
        tally.assertSubstantial();
    }

    /**
     * Cassandra does not define the value of a counter that is incremented after its deletion. With several replicas,
     * that value depends on which replica Cassandra picks at random to lead each increment.
     */
    private static boolean deletesCounters(Step step, Table table) {
        return table.kind() == Table.Kind.COUNTERS && step.cql().text().contains("DELETE");
    }
}
