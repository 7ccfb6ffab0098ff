package io.cassandrapmem.node.index;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.partition.IndexFunction;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.TargetParser;
import org.apache.cassandra.index.internal.CassandraIndex;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.TableMetadata;

/**
 * One of Cassandra's secondary indexes, as a heap stores it: a function from a row to its index entries. Instances are
 * thread-safe.
 */
public abstract class HeapIndex implements IndexFunction {
    /**
     * Caches {@link #obstacle(TableMetadata)} for each version of a table's schema. The method is called every second
     * for every table, and its result is costly to compute.
     */
    private static final LoadingCache<TableMetadata, Optional<String>> OBSTACLES = CacheBuilder.newBuilder()
            .weakKeys()
            .build(CacheLoader.from(table -> table.indexes.stream()
                    .map(index -> obstacle(table, index))
                    .flatMap(Optional::stream)
                    .findFirst()));

    /**
     * Identifies the index within a generation, by its name, kind and options. An index that is created again under the
     * same name counts as the same index only if all three are equal.
     */
    public final String definition;

    HeapIndex(IndexMetadata metadata) {
        this.definition = definitionOf(metadata);
    }

    /** Returns the heap's form of an index, or empty if a heap cannot store that kind of index. */
    public static Optional<HeapIndex> of(ColumnFamilyStore table, Index index) {
        if (obstacle(table.metadata(), index.getIndexMetadata()).isPresent()) {
            return Optional.empty();
        }
        return Optional.of(
                index instanceof CassandraIndex
                        ? new LegacyIndex((CassandraIndex) index)
                        : new AttachedIndex((StorageAttachedIndex) index));
    }

    public static String definitionOf(IndexMetadata metadata) {
        return metadata.name + " " + metadata.kind + " " + new TreeMap<>(metadata.options);
    }

    /**
     * Returns the reason why one of the table's indexes keeps the table in SSTables, or empty if a heap can store all
     * its indexes.
     */
    public static Optional<String> obstacle(TableMetadata table) {
        return table.indexes.isEmpty() ? Optional.empty() : OBSTACLES.getUnchecked(table);
    }

    private static Optional<String> obstacle(TableMetadata table, IndexMetadata index) {
        if (!index.isCustom()) {
            return Keys.unsupported(CassandraIndex.indexCfsMetadata(table, index))
                    .map(reason -> "in its index " + index.name + ", " + reason);
        }
        if (!index.getIndexClassName().equals(StorageAttachedIndex.class.getName())) {
            return Optional.of("its index " + index.name + " is a " + index.getIndexClassName());
        }
        return TargetParser.parse(table, index).left.type.unwrap().isVector()
                ? Optional.of("its index " + index.name + " is a vector index")
                : Optional.empty();
    }
}
