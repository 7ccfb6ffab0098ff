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
 * One piece of the engine's work, across its attempts. It is listed in {@link Jobs} from the moment that it is queued or begins
 * until an attempt succeeds or the job is {@linkplain #end ended}. It may then be run again.
 *
 * <p>One thread at a time runs it. Any thread may read its state.
 */
public final class Job {
    private static final Logger LOG = LoggerFactory.getLogger(Job.class);
    private static final long FIRST_PAUSE_MILLIS = 100;
    private static final long LONGEST_PAUSE_MILLIS = 10_000;
    /** An obstacle is found before any work is done, so looking again costs little. */
    private static final long OBSTACLE_PAUSE_MILLIS = 1000;

    private static final long LOG_INTERVAL_NANOS = TimeUnit.MINUTES.toNanos(5);
    private static final long BRIEF_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** What a job does. The names appear in {@code system_pmem.jobs}, and are promised. */
    public enum Kind {
        SPILL,
        ABSORB,
        /** Writes rows of a heap for a snapshot or a stream. */
        EXPORT,
        PURGE,
        INDEX_BUILD,
        SAVE,
        RESTORE,
        /** Frees space, deletes files, or writes the node's records. */
        UPKEEP;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** How a listed job stands. The names are promised. */
    public enum State {
        QUEUED,
        RUNNING,
        /** The last attempt failed, and another will follow. */
        RETRYING,
        /** It needs room, or a scrub. */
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

        /** As {@code keyspace.table}, or the empty string for a job of a whole heap. */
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
    private volatile @Nullable String problem;
    private volatile boolean damaged;
    private volatile long startedNanos;
    private volatile long dueNanos = System.nanoTime();
    private volatile LongSupplier remainingBytes = () -> 0;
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

    /** Why the last attempt failed. It stays while the next attempt runs. */
    public Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    /** How many attempts have failed since the last success. */
    public int failures() {
        return failures.get();
    }

    /** Whether the last attempt met damage in a heap. */
    public boolean hasMetDamage() {
        return damaged;
    }

    public long remainingBytes() {
        return remainingBytes.getAsLong();
    }

    /** Names where the attempt under way gets its {@link #remainingBytes} from. */
    public void measureBy(LongSupplier bytes) {
        remainingBytes = bytes;
    }

    /** The time until the next attempt should begin, which is zero unless the last one failed. */
    public long pauseNanos() {
        return Math.max(0, dueNanos - System.nanoTime());
    }

    /** Ends the pause that follows a failure. */
    public void hurry() {
        dueNanos = System.nanoTime();
    }

    public void markQueued() {
        if (problem == null) {
            state = State.QUEUED;
        }
        jobs.list(this);
    }

    /** Takes the job off the list and forgets its failures, because its work is done or no longer wanted. */
    public void end() {
        jobs.unlist(this);
        problem = null;
        damaged = false;
        failures.set(0);
        hurry();
    }

    /**
     * Makes one attempt on the calling thread, and returns whether it succeeded. It never throws: a failure is logged, becomes
     * the job's state, and goes to Cassandra's policies if it is damage or a lack of memory.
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

    /** Makes an attempt unless the pause after a failure is still running. Returns whether one was made and succeeded. */
    public boolean attemptIfDue(Runnable work) {
        return pauseNanos() == 0 && attempt(work);
    }

    /**
     * Makes the only attempt, for a caller that waits for it.
     *
     * @throws IllegalStateException if it fails. The exception has no cause, so that it sets off no failure policy a second
     *     time, and any JMX client can read it.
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

    /** Routine work runs every second, and is worth showing only when it fails or takes long. */
    boolean isWorthShowing() {
        boolean isRoutine = kind == Kind.PURGE || kind == Kind.UPKEEP;
        return !isRoutine
                || problem != null
                || (state == State.RUNNING && System.nanoTime() - startedNanos > BRIEF_NANOS);
    }

    private void fail(Throwable failure) {
        Optional<Throwable> damage = Damage.behind(failure);
        boolean isObstacle = failure instanceof JobBlockedException || failure instanceof HeapFullException;
        boolean isFirst = problem == null || damage.isPresent() != damaged;
        long pauseMillis = isObstacle
                ? OBSTACLE_PAUSE_MILLIS
                : Math.min(FIRST_PAUSE_MILLIS << Math.min(failures(), Byte.SIZE), LONGEST_PAUSE_MILLIS);
        dueNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(pauseMillis);
        problem = damage.map(found -> Damage.describe(found) + " Run `nodetool scrub` on the table.")
                .orElseGet(() -> describe(failure));
        damaged = damage.isPresent();
        state = isObstacle || damaged ? State.STUCK : State.RETRYING;
        failures.incrementAndGet();
        if (isFirst || System.nanoTime() - loggedNanos > LOG_INTERVAL_NANOS) {
            loggedNanos = System.nanoTime();
            LOG.error("The {} failed: {}", this, problem, isObstacle || damaged ? null : failure);
            damage.ifPresent(jobs::reportDamage);
        }
        // Only an absorb reads SSTables that were there before it. Any other job has just written the one it cannot
        // open.
        if (failure instanceof OutOfMemoryError
                || (failure instanceof CorruptSSTableException && kind == Kind.ABSORB)) {
            jobs.report(failure);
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
