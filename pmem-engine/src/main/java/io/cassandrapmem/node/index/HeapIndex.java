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

/** One of Cassandra's indexes, as a heap keeps it. */
public abstract class HeapIndex implements IndexFunction {
    /** Asked each second for each table, and costly to answer. */
    private static final LoadingCache<TableMetadata, Optional<String>> OBSTACLES = CacheBuilder.newBuilder()
            .weakKeys()
            .build(CacheLoader.from(table -> table.indexes.stream()
                    .map(index -> obstacle(table, index))
                    .flatMap(Optional::stream)
                    .findFirst()));

    /** What a generation knows it by. An index made again under its name is the same only if all of this is. */
    public final String definition;

    HeapIndex(IndexMetadata metadata) {
        this.definition = definitionOf(metadata);
    }

    /** Empty for a kind that a heap cannot keep. */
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

    /** Which of a table's indexes keeps it in SSTables, if one does. */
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
