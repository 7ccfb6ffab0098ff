package io.cassandrapmem.node.operations;

import com.google.common.collect.Iterators;
import com.google.common.collect.PeekingIterator;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.node.maintenance.TablePurgeRules;
import io.cassandrapmem.node.maintenance.TaskProgress;
import io.cassandrapmem.node.table.FlushGuardrails;
import io.cassandrapmem.node.table.HeapMemtable;
import io.cassandrapmem.node.table.TableGate;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.PurgeRules;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.CommitBatch;
import io.cassandrapmem.storage.store.Compression;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Training;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import org.apache.cassandra.db.compaction.OperationType;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A scan of one generation for a nodetool command: cleanup, a compaction, verify or scrub. It runs on the calling
 * thread, and {@code nodetool compactionstats} shows its progress.
 */
final class NodetoolScan {
    private static final Logger LOG = LoggerFactory.getLogger(NodetoolScan.class);
    private static final int PARTITIONS_PER_BATCH = 256;

    private final HeapMemtable memtable;
    private final Generation generation;
    private final TaskProgress progress;

    private NodetoolScan(HeapMemtable memtable, TaskProgress progress) {
        this.memtable = memtable;
        this.generation = memtable.generation();
        this.progress = progress;
    }

    /** Runs the work while holding the generation. Does nothing if the generation's space has already been freed. */
    static void run(HeapMemtable memtable, OperationType type, Consumer<NodetoolScan> work) {
        memtable.generation().whileHeld(() -> {
            try (TaskProgress progress =
                    TaskProgress.begin(memtable.metadata(), type, memtable.getLiveDataSize(), List.of())) {
                work.accept(new NodetoolScan(memtable, progress));
            }
        });
    }

    void eraseAllBut(Collection<Range<Token>> owned) {
        Token lowest = memtable.metadata().partitioner.getMinimumToken();
        Set<Range<Token>> others = new Range<>(lowest, lowest).subtractAll(Range.normalize(owned));
        Iterators.partition(generation.scan(KeyRange.of(others)), PARTITIONS_PER_BATCH)
                .forEachRemaining(partitions -> {
                    try (CommitBatch batch = new CommitBatch(generation)) {
                        partitions.forEach(batch::erase);
                    }
                    progress.advance(partitions.stream()
                            .mapToLong(StoredPartition::sizeBytes)
                            .sum());
                });
        memtable.cfs().cleanupCache();
    }

    void purge(KeyRange range) {
        // Until the table is settled, commit log replay could restore a row after the tombstone that shadows the row
        // has been purged.
        if (!memtable.table().settle()) {
            return;
        }
        TableGate gate = memtable.table().gate;
        PurgeRules rules = TablePurgeRules.ofCompaction(memtable);
        PeekingIterator<StoredPartition> partitions = Iterators.peekingIterator(generation.scan(range));
        while (partitions.hasNext() && !memtable.isSwitchedOut()) {
            progress.inTurn(gate, () -> {
                try (CommitBatch batch = new CommitBatch(generation)) {
                    // If a pause interrupts the purge of a partition, the partition stays in the iterator for the next
                    // turn.
                    for (int done = 0;
                            done < PARTITIONS_PER_BATCH
                                    && partitions.hasNext()
                                    && batch.purge(partitions.peek(), rules, () -> !gate.isPaused());
                            done++) {
                        progress.advance(partitions.next().sizeBytes());
                    }
                }
            });
        }
    }

    void checkGuardrails() {
        FlushGuardrails guardrails = memtable.table().node.guardrails;
        if (guardrails.leastBytes() < Long.MAX_VALUE) {
            generation.scanKeys(KeyRange.ALL).forEachRemaining(partition -> {
                guardrails.check(partition, () -> {
                    progress.advance(0);
                    return true;
                });
                progress.advance(partition.sizeBytes());
            });
        }
    }

    /**
     * Frees the generation's compression dictionaries, which may hold pieces of deleted rows. The rows get a dictionary
     * that is trained on what is stored now.
     */
    void renewDictionary() {
        TableGate gate = memtable.table().gate;
        Compression compression = generation.compression();
        compression.review(current -> current.flatMap(
                old -> Training.of(generation, ThreadLocalRandom.current()).replacement()));
        while (!compression.isUniform() && !memtable.isSwitchedOut()) {
            progress.inTurn(
                    gate,
                    () -> progress.advance(
                            compression.recompressSome(() -> !gate.isPaused() && !memtable.isSwitchedOut())));
        }
    }

    /** Throws at the first damage that {@link Generation#verify} finds. Else mends the copies of the dictionaries. */
    void verify() {
        generation.verify(progress::advance);
        generation.compression().keepCopies();
    }

    /** Returns the generation's memtable if it is damaged. */
    Optional<HeapMemtable> findDamage() {
        try {
            verify();
            return Optional.empty();
        } catch (HeapDamagedException | FormatException e) {
            LOG.warn(
                    "Scrub will keep what is readable of {}. Run a full repair afterwards. {}",
                    memtable.metadata(),
                    Damage.describe(e));
            return Optional.of(memtable);
        }
    }
}
