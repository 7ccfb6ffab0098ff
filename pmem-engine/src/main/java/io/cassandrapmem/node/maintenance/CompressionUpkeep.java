package io.cassandrapmem.node.maintenance;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.store.Compression;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Training;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides when the generations that one thread looks after get a <b>review</b>, which chooses their compression
 * dictionary anew, and carries out the pass that follows a change. A review is due once a table may have changed by
 * half. After a review, the generation gets none for a hundred times the CPU time that the review took.
 *
 * <p>Not thread-safe.
 */
public final class CompressionUpkeep {
    private static final Logger LOG = LoggerFactory.getLogger(CompressionUpkeep.class);
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final int REST_FACTOR = 100;
    private static final long COPY_CHECK_NANOS = TimeUnit.MINUTES.toNanos(1);

    private final boolean isOn;
    private final Map<Generation, History> histories = new WeakHashMap<>();

    public CompressionUpkeep(HeapSettings settings) {
        this.isOn = settings.compression;
    }

    /**
     * Does a bounded part of the work that is due, except for a review. The caller must hold the generation.
     *
     * @param pace called between commits; may sleep, and returns false to stop
     * @return whether work is left
     */
    public boolean recompressSome(Generation generation, BooleanSupplier pace) {
        Compression compression = generation.compression();
        historyOf(generation).keepCopiesIfDue(generation);
        if (!isOn) {
            compression.switchTo(null);
        }
        compression.recompressSome(pace);
        return !compression.isUniform();
    }

    /**
     * Reviews a generation if that is due. The caller must hold the generation.
     *
     * @param pace called while the table is sampled; may sleep, and returns false to have the review hurry
     * @return whether the dictionary has changed
     */
    public boolean reviewIfDue(Generation generation, BooleanSupplier pace) {
        History history = historyOf(generation);
        if (!isOn || !generation.compression().isUniform() || !history.beginReviewIfDue(generation)) {
            return false;
        }
        long startCpuNanos = THREADS.getCurrentThreadCpuTime();
        boolean hasChanged = generation
                .compression()
                .review(current -> Training.of(generation, ThreadLocalRandom.current(), pace)
                        .choose(current));
        if (hasChanged) {
            Optional<CompressionDictionary> current = generation.compression().current();
            LOG.info(
                    "{} {}",
                    generation.format().metadata(),
                    current.isPresent() ? "has a new compression dictionary" : "no longer gains from compression");
        }
        history.nextReviewNanos = System.nanoTime() + REST_FACTOR * (THREADS.getCurrentThreadCpuTime() - startCpuNanos);
        return hasChanged;
    }

    private History historyOf(Generation generation) {
        return histories.computeIfAbsent(generation, History::new);
    }

    /** Must not refer to its generation, which is a weak key. */
    private static final class History {
        long nextReviewNanos = System.nanoTime();

        private long reviewedRawBytes;
        private long reviewedWrittenBytes;
        private long checkedNanos = System.nanoTime();
        private int checkedSegments;

        History(Generation generation) {
            // A restart is no reason to review a dictionary.
            reviewedRawBytes = generation.compression().current().isPresent() ? generation.rawBytes() : 0;
        }

        boolean beginReviewIfDue(Generation generation) {
            long rawBytes = generation.rawBytes();
            long writtenBytes = generation.writtenBytes();
            long changedBytes = Math.max(writtenBytes - reviewedWrittenBytes, Math.abs(rawBytes - reviewedRawBytes));
            boolean isDue = System.nanoTime() - nextReviewNanos >= 0
                    && changedBytes > reviewedRawBytes / 2
                    && (rawBytes >= Training.MIN_SAMPLE_BYTES
                            || generation.compression().current().isPresent());
            if (isDue) {
                reviewedRawBytes = rawBytes;
                reviewedWrittenBytes = writtenBytes;
            }
            return isDue;
        }

        void keepCopiesIfDue(Generation generation) {
            int segments = generation.store().heap().segmentCount();
            if (generation.compression().dictionaryCount() > 0
                    && (segments != checkedSegments || System.nanoTime() - checkedNanos > COPY_CHECK_NANOS)) {
                generation.compression().keepCopies();
                checkedSegments = segments;
                checkedNanos = System.nanoTime();
            }
        }
    }
}
