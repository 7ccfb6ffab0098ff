package io.cassandrapmem.node.tier;

import io.cassandrapmem.storage.partition.KeyRange;
import io.cassandrapmem.storage.partition.StoredPartition;
import io.cassandrapmem.storage.store.HotEntries;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.io.FSReadError;
import org.apache.cassandra.io.sstable.KeyIterator;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.io.util.FileUtils;
import org.apache.cassandra.utils.concurrent.Ref;
import org.jspecify.annotations.Nullable;

/**
 * Token ranges in which a hot copy may differ from the disk, and the work that ends the difference. Reads in the ranges
 * go to the disk meanwhile. A doubt is not stored: the fingerprint is left out of date until the doubt is resolved.
 *
 * <p>Any thread may call {@link #covers}. Only the heap's {@link Keeper} calls the other methods.
 */
abstract class Doubt implements AutoCloseable {
    private final List<? extends AbstractBounds<Token>> ranges;

    private Doubt(List<? extends AbstractBounds<Token>> ranges) {
        this.ranges = ranges;
    }

    final boolean covers(Token token) {
        return ranges.stream().anyMatch(range -> range.contains(token));
    }

    /** Returns whether the work removes entries, which a copy allows only while it is partial. */
    abstract boolean evicts();

    /** Deals with one key, and returns false if none was left. After a failure, the work begins again. */
    abstract boolean step(HotEntries entries);

    @Override
    public void close() {}

    /**
     * Returns the doubt that an SSTable from a stream or an import raises. Its keys are invalidated, and later filled
     * from the whole table. Merging the SSTable itself would be wrong, because a compaction may have overtaken it.
     *
     * @param reference keeps the SSTable's files until the doubt is closed
     */
    static Doubt ofAdded(Ref<SSTableReader> reference) {
        SSTableReader sstable = reference.get();
        return new Doubt(List.of(sstable.getBounds())) {
            private @Nullable KeyIterator keys;

            @Override
            boolean evicts() {
                return false;
            }

            @Override
            boolean step(HotEntries entries) {
                try {
                    keys = keys != null ? keys : sstable.keyIterator();
                    boolean hasNext = keys.hasNext();
                    if (hasNext) {
                        entries.invalidate(keys.next());
                    }
                    return hasNext;
                } catch (IOException e) {
                    throw new FSReadError(e, sstable.getFilename());
                } catch (RuntimeException e) {
                    closeKeys();
                    throw e;
                }
            }

            private void closeKeys() {
                FileUtils.closeQuietly(keys);
                keys = null;
            }

            @Override
            public void close() {
                closeKeys();
                reference.release();
            }
        };
    }

    /** Returns the doubt that a cleanup raises when it has removed rows of these ranges from an SSTable. */
    static Doubt ofCleaned(List<Range<Token>> unowned) {
        return new Doubt(unowned) {
            private @Nullable Iterator<StoredPartition> left;

            @Override
            boolean evicts() {
                return true;
            }

            @Override
            boolean step(HotEntries entries) {
                Iterator<StoredPartition> partitions =
                        left != null ? left : entries.generation.scan(KeyRange.of(unowned));
                left = null;
                boolean hasNext = partitions.hasNext();
                if (hasNext) {
                    entries.evict(partitions.next().partitionKey());
                }
                left = partitions;
                return hasNext;
            }
        };
    }
}
