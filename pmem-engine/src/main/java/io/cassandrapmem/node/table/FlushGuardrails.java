package io.cassandrapmem.node.table;

import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.Generation;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import org.apache.cassandra.db.DeletionPurger;
import org.apache.cassandra.db.SerializationHeader;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.db.guardrails.Threshold;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.RangeTombstoneMarker;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.db.rows.SerializationHelper;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredSerializer;
import org.apache.cassandra.io.sstable.metadata.MetadataCollector;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.FBUtilities;

/**
 * Applies to a heap's partitions the guardrails that Cassandra applies while it writes an SSTable. As there, a
 * guardrail only logs, and refuses nothing. Only a partition that is large enough to break a guardrail is read.
 *
 * <p>Thread-safe.
 */
public final class FlushGuardrails {
    private static final int HIGHEST_POWER = 50;

    private volatile long leastBytes = Long.MAX_VALUE;

    /** Follows the guardrails' thresholds, which an operator can change at any time. */
    public void followSettings() {
        // A byte, a tombstone or an element takes at least half a byte of a partition's raw size.
        leastBytes = List.<Threshold>of(
                        Guardrails.partitionSize,
                        Guardrails.partitionTombstones,
                        Guardrails.collectionSize,
                        Guardrails.itemsPerCollection)
                .stream()
                .flatMapToLong(guardrail -> powersOfTwo().filter(value -> guardrail.triggersOn(value, null)))
                .map(triggering -> triggering / 4)
                .min()
                .orElse(Long.MAX_VALUE);
    }

    private static LongStream powersOfTwo() {
        return LongStream.rangeClosed(0, HIGHEST_POWER).map(power -> 1L << power);
    }

    /** Returns a raw size below which no partition breaks a guardrail, or {@code Long.MAX_VALUE} if all are off. */
    public long leastBytes() {
        return leastBytes;
    }

    /**
     * Checks the largest of the partitions that have been written since the last such check.
     *
     * @param pace called before each partition and row; returns false to stop
     */
    public void checkWritten(Generation generation, BooleanSupplier pace) {
        generation.whileHeld(() -> generation.growth().take().stream()
                .takeWhile(stored -> pace.getAsBoolean())
                .map(stored -> Keys.decodePartition(stored, generation.format().metadata().partitioner))
                .forEach(key -> generation
                        .scanKeys(new KeyRange(key, true, key, true))
                        .forEachRemaining(partition -> check(partition, pace))));
    }

    /** Checks one partition. Calls {@code pace} before each row, and stops if that returns false. */
    public void check(StoredPartition partition, BooleanSupplier pace) {
        if (partition.rawBytes() < leastBytes) {
            return;
        }
        TableMetadata table = partition.metadata();
        SerializationHelper serialization =
                new SerializationHelper(new SerializationHeader(true, table, partition.columns(), partition.stats()));
        MetadataCollector counts = new MetadataCollector(table.comparator);
        long sizeBytes = 0;
        try (UnfilteredRowIterator rows = partition.unfilteredIterator()) {
            counts.update(rows.partitionLevelDeletion());
            if (!rows.staticRow().isEmpty()) {
                sizeBytes += count(partition, rows.staticRow(), serialization, counts);
            }
            while (rows.hasNext()) {
                if (!pace.getAsBoolean()) {
                    return;
                }
                sizeBytes += count(partition, rows.next(), serialization, counts);
            }
        }
        String name = table + ":"
                + table.partitionKeyType.getString(partition.partitionKey().getKey()) + " in a heap";
        Guardrails.partitionSize.guard(sizeBytes, name, true, null);
        Guardrails.partitionTombstones.guard(counts.totalTombstones, name, true, null);
    }

    /** Adds the item's tombstones to the counts, checks its collections, and returns its size in an SSTable. */
    private static long count(
            StoredPartition partition, Unfiltered item, SerializationHelper serialization, MetadataCollector counts) {
        if (item.isRow()) {
            Rows.collectStats((Row) item, counts);
            ((Row) item).forEach(column -> checkCollection(partition, (Row) item, column));
        } else {
            RangeTombstoneMarker marker = (RangeTombstoneMarker) item;
            counts.totalTombstones += marker.isBoundary() ? 2 : 1;
        }
        return UnfilteredSerializer.serializer.serializedSize(item, serialization, 0, MessagingService.current_version);
    }

    private static void checkCollection(StoredPartition partition, Row row, ColumnData data) {
        ComplexColumnData live = data.column().isComplex() && data.column().type.isCollection()
                ? ((ComplexColumnData) data).purge(DeletionPurger.PURGE_ALL, FBUtilities.nowInSeconds())
                : null;
        if (live != null
                && (Guardrails.collectionSize.triggersOn(live.dataSize(), null)
                        || Guardrails.itemsPerCollection.triggersOn(live.cellsCount(), null))) {
            TableMetadata table = partition.metadata();
            String name = data.column().name + " in row "
                    + table.primaryKeyAsCQLLiteral(partition.partitionKey().getKey(), row.clustering()) + " in table "
                    + table;
            Guardrails.collectionSize.guard(live.dataSize(), name, true, null);
            Guardrails.itemsPerCollection.guard(live.cellsCount(), name, true, null);
        }
    }
}
