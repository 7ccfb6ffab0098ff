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

/**
 * Lists a node's jobs that are queued, running or failed, and owns the threads for the jobs that have no thread of
 * their own.
 *
 * <p>Thread-safe without locks. The {@code PmemTimer} thread waits out the pauses between attempts, the
 * {@code PmemUpkeep} threads run upkeep jobs and call the failure policies, and the {@code PmemJob} threads run all
 * other submitted jobs.
 */
public final class Jobs {
    private static final int THREADS = 2;

    private final Set<Job> listed = ConcurrentHashMap.newKeySet();
    private final AtomicLong lastNumber = new AtomicLong();
    private final AtomicLong damageReports = new AtomicLong();
    private final ScheduledExecutorPlus timer = executorFactory().scheduled(false, "PmemTimer");
    private final ExecutorPlus longWork = executorFactory().pooled("PmemJob", THREADS);
    /** Separate from {@link #longWork}, so that the deletion of a file never waits behind a long export. */
    private final ExecutorPlus upkeep = executorFactory().pooled("PmemUpkeep", THREADS);

    private volatile boolean stopped;

    /** Creates a job. The job is not listed until it is queued or attempted. */
    public Job create(Job.Kind kind, Job.Subject subject) {
        return new Job(this, lastNumber.incrementAndGet(), kind, subject);
    }

    /**
     * Runs {@code work} in the background, and retries it after each failure until it succeeds, is cancelled, or
     * {@link #stop} is called. The work must be safe to repeat.
     */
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

    /**
     * Attempts {@code work} on the calling thread as a new upkeep job. If that attempt does not succeed,
     * {@linkplain #submit submits} the job to be retried in the background. The work must be safe to repeat.
     */
    public void runNowOrLater(Job.Subject subject, Runnable work) {
        Job job = create(Job.Kind.UPKEEP, subject);
        if (!job.attempt(work)) {
            submit(job, work);
        }
    }

    /**
     * Runs {@code action} on the timer thread once the job's {@linkplain Job#pauseNanos pause} has passed. The action
     * must be brief, because all jobs share that thread.
     */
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

    /**
     * Passes damage to {@code disk_failure_policy}. The policy runs on another thread, because it may stop the thread
     * that found the damage.
     */
    public void reportDamage(Throwable damage) {
        damageReports.incrementAndGet();
        upkeep.execute(() -> FailurePolicies.damageFound(damage));
    }

    /** Returns how often damage has been reported since the node started. */
    public long damageReports() {
        return damageReports.get();
    }

    /**
     * Prevents further attempts of submitted jobs, without waiting for running attempts. The next start of the node
     * resumes the unfinished work.
     */
    public void stop() {
        stopped = true;
    }

    void reportFailure(Throwable failure) {
        upkeep.execute(() -> JVMStabilityInspector.inspectThrowable(failure));
    }

    void list(Job job) {
        listed.add(job);
    }

    void unlist(Job job) {
        listed.remove(job);
    }
}
