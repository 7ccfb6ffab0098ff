package io.cassandrapmem.node.job;

import static org.apache.cassandra.concurrent.ExecutorFactory.Global.executorFactory;

import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.apache.cassandra.concurrent.ExecutorPlus;
import org.apache.cassandra.concurrent.ScheduledExecutorPlus;
import org.apache.cassandra.utils.JVMStabilityInspector;

/** A node's jobs that are queued, running or failed, and the threads that run those which have none of their own. Thread-safe. */
public final class Jobs {
    private static final int THREADS = 2;

    private final Set<Job> listed = ConcurrentHashMap.newKeySet();
    private final AtomicLong lastNumber = new AtomicLong();
    private final ScheduledExecutorPlus timer = executorFactory().scheduled(false, "PmemTimer");
    private final ExecutorPlus longWork = executorFactory().pooled("PmemJob", THREADS);
    /** Apart from the other pool, so that no file waits for an export before it is deleted. */
    private final ExecutorPlus upkeep = executorFactory().pooled("PmemUpkeep", THREADS);

    private volatile boolean stopped;

    /** Makes a job, which is not listed yet. */
    public Job create(Job.Kind kind, Job.Subject subject) {
        return new Job(this, lastNumber.incrementAndGet(), kind, subject);
    }

    /** Runs work in the background, again and again until it succeeds. The work must be safe to repeat. */
    public void submit(Job job, Runnable work) {
        job.markQueued();
        afterPause(
                job,
                () -> (job.kind == Job.Kind.UPKEEP ? upkeep : longWork).execute(() -> {
                    if (!stopped && !job.attempt(work) && job.problem().isPresent()) {
                        submit(job, work);
                    }
                }));
    }

    /** The same for a job of upkeep, except that the first attempt is made on the calling thread. */
    public void runNowOrLater(Job.Subject subject, Runnable work) {
        Job job = create(Job.Kind.UPKEEP, subject);
        if (!job.attempt(work)) {
            submit(job, work);
        }
    }

    /** Runs a brief action when the pause after a job's failure is over. */
    @SuppressWarnings("FutureReturnValueIgnored") // The executor logs a failure.
    public void afterPause(Job job, Runnable action) {
        timer.schedule(action, job.pauseNanos(), TimeUnit.NANOSECONDS);
    }

    /** The jobs that an operator should see, oldest first. */
    public List<Job> shown() {
        return listed.stream()
                .filter(Job::isWorthShowing)
                .sorted(Comparator.comparingLong(job -> job.number))
                .collect(Collectors.toList());
    }

    /** Gives damage to {@code disk_failure_policy}, on another thread, since the policy may stop the one that met it. */
    public void reportDamage(Throwable damage) {
        upkeep.execute(() -> FailurePolicies.damageFound(damage));
    }

    /** Begins no further attempt in the background. The next start takes up what is left. */
    public void stop() {
        stopped = true;
    }

    void report(Throwable failure) {
        upkeep.execute(() -> JVMStabilityInspector.inspectThrowable(failure));
    }

    void list(Job job) {
        listed.add(job);
    }

    void unlist(Job job) {
        listed.remove(job);
    }
}
