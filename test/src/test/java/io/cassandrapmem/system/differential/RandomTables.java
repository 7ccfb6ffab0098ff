package io.cassandrapmem.system.differential;

import static org.assertj.core.api.Assertions.assertThat;

import com.datastax.oss.driver.api.core.ConsistencyLevel;
import io.cassandrapmem.system.Cql;
import io.cassandrapmem.system.Memtable;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Tables with every type of CQL, filled by the differential test's workload. Not thread-safe. */
public final class RandomTables {
    private final List<Workload> workloads = new ArrayList<>();
    private final Cql cql;
    private final String keyspace;

    public RandomTables(Cql cql, String keyspace, long seed) {
        this.cql = cql;
        this.keyspace = keyspace;
        Dice dice = new Dice(seed);
        Schemas schemas = new Schemas(dice.fork());
        for (int table = 0; table < Schemas.TABLES_PER_PASS; table++) {
            Workload workload = new Workload(schemas.next(), dice.fork(), false);
            workload.creation()
                    .forEach(step -> assertThat(run(workload, step).error()).isNull());
            workloads.add(workload);
        }
    }

    /** Sends random writes at consistency level ALL. Some writes are invalid, and the node refuses them. */
    public void write(int writesPerTable) {
        workloads.forEach(workload -> Stream.generate(workload::nextWrite)
                .filter(step -> !tiesDeletions(step))
                .limit(writesPerTable)
                .forEach(step -> assertThat(run(workload, step).isBreakdown())
                        .as("%s broke down", step)
                        .isFalse()));
    }

    /**
     * Reads each partition at consistency level ALL, so that the replicas' digests are compared. Returns the row count.
     */
    public long readEveryPartition() {
        return workloads.stream()
                .filter(workload -> !isReadNewestFirst(workload.table()))
                .flatMap(workload -> workload.readEachPartition().stream().map(step -> run(workload, step)))
                .peek(answer -> assertThat(answer.error()).isNull())
                .mapToLong(answer -> answer.rows().size())
                .sum();
    }

    /**
     * Whether stock reads the table's memtables and SSTables newest first, and stops once it has every column. Stock's
     * digest then depends on what has been flushed.
     */
    private static boolean isReadNewestFirst(Table table) {
        return table.clustering().isEmpty()
                && table.columns().stream().noneMatch(column -> column.type().isMultiCell());
    }

    /**
     * Whether a batch has both a cell deletion and a wider deletion. The statements of a batch share a timestamp, and
     * {@link Clock} explains why such ties make replicas differ.
     */
    static boolean tiesDeletions(Step step) {
        return step.cql().text().contains("DELETE FROM") && step.cql().text().contains("DELETE v");
    }

    private Answer run(Workload workload, Step step) {
        return Answer.to(
                step,
                new Twins.Side(workload.table().name(), Memtable.PMEM),
                keyspace,
                ConsistencyLevel.ALL,
                cql.session());
    }
}
