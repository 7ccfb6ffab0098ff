package io.cassandrapmem.node.job;

import com.google.common.base.Throwables;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.overlay.JobThread;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import org.apache.cassandra.db.compaction.CompactionInterruptedException;
import org.apache.cassandra.io.FSError;
import org.apache.cassandra.io.sstable.CorruptSSTableException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One piece of the engine's work, across all its attempts. A job is listed in {@link Jobs} from the moment that it is
 * queued or attempted until an attempt succeeds or {@link #end} is called. The same job may then be run again.
 *
 * <p>There is no lock. Callers must ensure that only one thread at a time runs an attempt. Any thread may read the
 * job's state or call {@link #end}. Each field is updated separately, so a reader may see values from two different
 * attempts.
 */
public final class Job {
    private static final Logger LOG = LoggerFactory.getLogger(Job.class);
    private static final long FIRST_PAUSE_MILLIS = 100;
    private static final long LONGEST_PAUSE_MILLIS = 10_000;
    /**
     * The pause after an attempt that was blocked or found the heap full. It does not grow, because such an attempt
     * fails before it does any work and is cheap to repeat.
     */
    private static final long BLOCKED_PAUSE_MILLIS = 1000;

    private static final long LOG_INTERVAL_NANOS = TimeUnit.MINUTES.toNanos(5);
    private static final long SHOW_ROUTINE_AFTER_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** What a job does. The names appear in {@code system_pmem.jobs}, so they must not change. */
    public enum Kind {
        SPILL,
        ABSORB,
        /** Writes rows of a heap for a snapshot or a stream. */
        EXPORT,
        PURGE,
        INDEX_BUILD,
        SAVE,
        RESTORE,
        /** Repairs the tables of a heap that has started empty, and joins the ring. */
        REFILL,
        /** Frees space, deletes files, or writes the node's records. */
        UPKEEP;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** The state of a listed job. The names appear in {@code system_pmem.jobs}, so they must not change. */
    public enum State {
        QUEUED,
        RUNNING,
        /** The last attempt failed, and another will follow. */
        RETRYING,
        /**
         * The last attempt was blocked, for example by a lack of disk or heap space, or found damage that needs a
         * scrub.
         */
        STUCK;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** What a job works on. */
    public interface Subject {
        /** The name of a memtable configuration, or the empty string. */
        String heapName();

        /** The table as {@code keyspace.table}, or the empty string if the job concerns a whole heap. */
        String tableName();

        static Subject of(String heapName, String tableName) {
            return new Subject() {
                @Override
                public String heapName() {
                    return heapName;
                }

                @Override
                public String tableName() {
                    return tableName;
                }
            };
        }
    }

    public final long number;
    public final Kind kind;
    public final Subject subject;

    private final Jobs jobs;
    private final AtomicInteger failures = new AtomicInteger();

    private volatile State state = State.QUEUED;
    /** Null unless an attempt has failed since the job last ended. */
    private volatile @Nullable String problem;

    private volatile boolean damaged;
    private volatile long startedNanos;
    private volatile long dueNanos = System.nanoTime();
    private volatile LongSupplier remainingBytes = () -> 0;
    /** When a failure was last logged. Only the thread that runs the attempt uses this field. */
    private long loggedNanos;

    Job(Jobs jobs, long number, Kind kind, Subject subject) {
        this.jobs = jobs;
        this.number = number;
        this.kind = kind;
        this.subject = subject;
    }

    public State state() {
        return state;
    }

    /** Returns why the last attempt failed, or empty if it did not. The value remains while the next attempt runs. */
    public Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    /** Returns how many attempts have failed since the job last succeeded or was ended. */
    public int failures() {
        return failures.get();
    }

    /** Whether the last attempt met damage in a heap. */
    public boolean hasMetDamage() {
        return damaged;
    }

    /** Returns the running attempt's estimate of the bytes left to process, or 0 if there is no estimate. */
    public long remainingBytes() {
        return remainingBytes.getAsLong();
    }

    /** Sets the source of {@link #remainingBytes} until the running attempt ends. Other threads call the supplier. */
    public void setRemainingBytesSource(LongSupplier bytes) {
        remainingBytes = bytes;
    }

    /** The time until the next attempt should begin, which is zero unless the last one failed. */
    public long pauseNanos() {
        return Math.max(0, dueNanos - System.nanoTime());
    }

    /** Cancels the pause that follows a failure, so that the next attempt is due now. */
    public void hurry() {
        dueNanos = System.nanoTime();
    }

    public void markQueued() {
        if (problem == null) {
            state = State.QUEUED;
        }
        jobs.list(this);
    }

    /** Unlists the job and clears its failures, because its work is done or no longer wanted. */
    public void end() {
        jobs.unlist(this);
        problem = null;
        damaged = false;
        failures.set(0);
        hurry();
    }

    /**
     * Makes one attempt on the calling thread. A failure of the work is not thrown: it is logged and becomes the job's
     * state. Damage in a heap, an {@link OutOfMemoryError}, and a corrupt SSTable that an absorb has read also go to
     * Cassandra's failure policies.
     *
     * @return true if the work succeeded; false if it failed, or if it was cancelled, in which case the job has ended
     *     and has no {@link #problem}
     */
    public boolean attempt(Runnable work) {
        startedNanos = System.nanoTime();
        state = State.RUNNING;
        jobs.list(this);
        try {
            JobThread.run(work);
        } catch (CancellationException | CompactionInterruptedException stopped) {
            LOG.info("The {} was stopped", this);
            end();
            return false;
        } catch (RuntimeException | Error e) {
            fail(e);
            return false;
        } finally {
            remainingBytes = () -> 0;
        }
        if (problem != null) {
            LOG.info("The {} has succeeded after {} failed attempts", this, failures());
        }
        end();
        return true;
    }

    /**
     * Makes an attempt, unless the pause after the last failure has not passed yet.
     *
     * @return true if an attempt was made and succeeded
     */
    public boolean attemptIfDue(Runnable work) {
        return pauseNanos() == 0 && attempt(work);
    }

    /**
     * Makes a single attempt on the calling thread, and ends the job whatever the outcome.
     *
     * @throws IllegalStateException if the attempt fails or is cancelled. The exception has no cause, so that it does
     *     not trigger a failure policy a second time, and so that any JMX client can deserialize it.
     */
    public void runOnce(Runnable work) {
        if (!attempt(work)) {
            IllegalStateException failure = failure();
            end();
            throw failure;
        }
    }

    /** The exception that tells a waiting caller why the last attempt did not succeed. */
    public IllegalStateException failure() {
        return new IllegalStateException(
                problem().map(cause -> "The " + this + " failed: " + cause).orElse("The " + this + " was stopped."));
    }

    /**
     * Returns whether operators should see this job. Purge and upkeep jobs run every second, so they are shown only
     * after a failure or while an attempt is taking long.
     */
    boolean isWorthShowing() {
        boolean isRoutine = kind == Kind.PURGE || kind == Kind.UPKEEP;
        return !isRoutine
                || problem != null
                || (state == State.RUNNING && System.nanoTime() - startedNanos > SHOW_ROUTINE_AFTER_NANOS);
    }

    private void fail(Throwable failure) {
        Optional<Throwable> damage = Damage.findIn(failure);
        boolean isBlocked = failure instanceof JobBlockedException || failure instanceof HeapFullException;
        boolean isNewProblem = problem == null || damage.isPresent() != damaged;
        long pauseMillis = isBlocked
                ? BLOCKED_PAUSE_MILLIS
                : Math.min(FIRST_PAUSE_MILLIS << Math.min(failures(), Byte.SIZE), LONGEST_PAUSE_MILLIS);
        dueNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(pauseMillis);
        problem = damage.map(found -> Damage.describe(found) + " Run `nodetool scrub` on the table.")
                .orElseGet(() -> describe(failure));
        damaged = damage.isPresent();
        state = isBlocked || damaged ? State.STUCK : State.RETRYING;
        failures.incrementAndGet();
        if (isNewProblem || System.nanoTime() - loggedNanos > LOG_INTERVAL_NANOS) {
            loggedNanos = System.nanoTime();
            LOG.error("The {} failed: {}", this, problem, isBlocked || damaged ? null : failure);
            damage.ifPresent(jobs::reportDamage);
        }
        // Only an absorb reads SSTables that existed before the job began. Any other job has just written the SSTable
        // that it cannot open, so that failure does not go to the policy.
        if (failure instanceof OutOfMemoryError
                || (failure instanceof CorruptSSTableException && kind == Kind.ABSORB)) {
            jobs.reportFailure(failure);
        }
    }

    private static String describe(Throwable failure) {
        Throwable root = Throwables.getRootCause(failure);
        if (failure instanceof FSError) {
            return ((FSError) failure).path + ": " + root.getMessage();
        }
        return failure instanceof IllegalStateException || failure instanceof HeapException
                ? String.valueOf(failure.getMessage())
                : root.toString();
    }

    @Override
    public String toString() {
        String on = subject.tableName().isEmpty() ? "heap '" + subject.heapName() + "'" : subject.tableName();
        return kind.toString().replace('_', ' ') + " of " + on;
    }
}
