package io.cassandrapmem.node.metrics;

import com.google.common.base.Strings;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.Jobs;
import java.util.List;
import java.util.function.Predicate;

/** The figures of a job that is queued, running or failed. */
final class JobFigures {
    static final List<Figure<Job>> ALL = List.of(
            Figure.bigint("id", job -> job.number),
            Figure.text("kind", job -> job.kind.toString()),
            Figure.text("heap", job -> job.subject.heapName()),
            Figure.text("table_name", job -> Strings.emptyToNull(job.subject.tableName())),
            Figure.text("state", job -> job.state().toString()),
            Figure.bigint("remaining_bytes", Job::remainingBytes),
            Figure.integer("failures", Job::failures),
            Figure.text("problem", job -> job.problem().orElse(null)));

    private JobFigures() {}

    static int countFailed(Jobs jobs, Predicate<Job.Subject> which) {
        return (int) jobs.shown().stream()
                .filter(job -> job.problem().isPresent() && which.test(job.subject))
                .count();
    }
}
