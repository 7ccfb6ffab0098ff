package io.cassandrapmem.storage.store;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdDictTrainer;
import com.github.luben.zstd.ZstdException;
import com.google.common.annotations.VisibleForTesting;
import com.google.common.collect.Iterators;
import com.google.common.primitives.Bytes;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.BooleanSupplier;
import org.apache.cassandra.db.PartitionPosition;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Chooses a generation's compression dictionary from a sample of its rows. A part of the sample is held back from the
 * training, and each choice is judged by the heap space that this part would take. The thresholds for taking a
 * dictionary and for giving it up lie apart, so that a table does not alternate between the two.
 *
 * <p>Immutable. A choice can take a few hundred milliseconds.
 */
public final class Training {
    /** A smaller table is not worth a dictionary, and has too few rows to train one. */
    public static final int MIN_SAMPLE_BYTES = 128 << 10;

    private static final Logger LOG = LoggerFactory.getLogger(Training.class);
    private static final int DICTIONARY_BYTES = 16 << 10;
    private static final int SAMPLE_BYTES = 1 << 20;
    private static final int MAX_SAMPLE_PIECES = 8192;
    /** The sample comes from at least this many partitions, if the table has them. */
    private static final int MIN_PARTITIONS = 32;

    private static final int HELD_BACK_DIVISOR = 5;
    /** What a piece takes besides its content: a leaf's header, a key, rounding and a share of the nodes. */
    private static final int ENTRY_BYTES = 48;

    /**
     * A first dictionary must leave at most this part of the space, because compression slows every read and write.
     * The rows of cassandra-stress keep about two thirds of their size, and a dictionary slows their updates by a
     * ninth.
     */
    private static final double TAKE_BELOW = 0.6;

    private static final double KEEP_BELOW = 0.8;
    /** A change recompresses the table, so a dictionary must leave at most this part of what the current one leaves. */
    private static final double REPLACE_BELOW = 0.9;

    private final List<byte[]> forTraining;
    private final List<byte[]> heldBack;
    private final long tableBytes;

    private Training(List<byte[]> sample, long tableBytes) {
        this.heldBack = sample.subList(0, (sample.size() + HELD_BACK_DIVISOR - 1) / HELD_BACK_DIVISOR);
        this.forTraining = sample.subList(heldBack.size(), sample.size());
        this.tableBytes = Math.max(1, tableBytes);
    }

    /** Samples the partitions that follow a random token. The caller must hold the generation. */
    public static Training of(Generation generation, Random random) {
        return of(generation, random, () -> false);
    }

    /**
     * Samples with pauses for clients.
     *
     * @param pace called between partitions; may sleep, and returns false to have the rest sampled without a pause
     */
    public static Training of(Generation generation, Random random, BooleanSupplier pace) {
        PartitionPosition start = generation
                .format()
                .metadata()
                .partitioner
                .getRandomToken(random)
                .minKeyBound();
        Iterator<StoredPartition> partitions = Iterators.concat(
                generation.scanKeys(new KeyRange(start, true, null, true)),
                start.isMinimum()
                        ? Collections.emptyIterator()
                        : generation.scanKeys(new KeyRange(null, true, start, false)));
        int bytesOfEach = SAMPLE_BYTES / (int) Math.max(1, Math.min(generation.partitionCount(), MIN_PARTITIONS));
        List<byte[]> sample = new ArrayList<>();
        long bytes = 0;
        boolean isPaced = true;
        for (int seen = 0; seen < MAX_SAMPLE_PIECES && bytes < SAMPLE_BYTES && partitions.hasNext(); seen++) {
            int before = sample.size();
            partitions.next().sample(bytesOfEach, sample);
            bytes += sizeOf(sample.subList(before, sample.size()));
            isPaced = isPaced && pace.getAsBoolean();
        }
        // The held-back pieces must come from other partitions than the rest, unless the sample has all partitions.
        // Otherwise the strings of the sampled partitions would make each new dictionary seem better than the last.
        if (!partitions.hasNext()) {
            Collections.shuffle(sample, random);
        }
        return new Training(sample, generation.rawBytes());
    }

    /** Returns the dictionary to use from now on: {@code current}, a new one, or none. */
    public Optional<CompressionDictionary> choose(Optional<CompressionDictionary> current) {
        if (current.isEmpty()) {
            return trainedBelow(TAKE_BELOW);
        }
        double share = shareOfSpace(current.get());
        return trainedBelow(Math.min(REPLACE_BELOW * share, KEEP_BELOW))
                .or(() -> current.filter(kept -> share < KEEP_BELOW));
    }

    /** Returns a new dictionary to replace one that must go, or empty if the table is as well off without one. */
    public Optional<CompressionDictionary> replacement() {
        return trainedBelow(KEEP_BELOW);
    }

    private Optional<CompressionDictionary> trainedBelow(double share) {
        return Optional.ofNullable(isPromising(share) ? train() : null)
                .filter(trained -> shareOfSpace(trained) < share);
    }

    /**
     * Returns whether a dictionary might leave less than this share of the space. A training cannot pause for clients,
     * so this first compresses the held-back pieces as one, which gains about as much in a fiftieth of the time. That
     * is too rough to choose between two good dictionaries, so the bar is never higher than for a first dictionary.
     */
    @VisibleForTesting
    boolean isPromising(double share) {
        if (sizeOf(forTraining) + sizeOf(heldBack) < MIN_SAMPLE_BYTES) {
            return false;
        }
        long savedBytes = sizeOf(heldBack) - Zstd.compress(Bytes.concat(heldBack.toArray(byte[][]::new))).length;
        return (double) savedBytes > (1 - Math.max(share, TAKE_BELOW)) * (double) plainSpace();
    }

    private @Nullable CompressionDictionary train() {
        ZstdDictTrainer trainer = new ZstdDictTrainer((int) sizeOf(forTraining), DICTIONARY_BYTES);
        forTraining.forEach(trainer::addSample);
        try {
            return new CompressionDictionary(trainer.trainSamples());
        } catch (ZstdException e) {
            LOG.debug("A sample of {} pieces yields no dictionary: {}", forTraining.size(), e.getMessage());
            return null;
        }
    }

    /** Estimates the part of its uncompressed space that the table would take with this dictionary. */
    private double shareOfSpace(CompressionDictionary dictionary) {
        if (heldBack.isEmpty()) {
            return 1;
        }
        long bytes = 0;
        for (byte[] piece : heldBack) {
            byte[] frame = dictionary.compress(piece, 0, piece.length);
            bytes += ENTRY_BYTES + (frame == null ? piece : frame).length;
        }
        return (double) bytes / (double) plainSpace()
                + (double) DictionaryCopies.COPIES * dictionary.bytes().length / (double) tableBytes;
    }

    private long plainSpace() {
        return sizeOf(heldBack) + (long) ENTRY_BYTES * heldBack.size();
    }

    private static long sizeOf(List<byte[]> pieces) {
        return pieces.stream().mapToLong(piece -> piece.length).sum();
    }
}
