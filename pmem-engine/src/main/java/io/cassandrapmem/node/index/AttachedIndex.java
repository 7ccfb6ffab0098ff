package io.cassandrapmem.node.index;

import com.google.common.primitives.Bytes;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowFormat;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.analyzer.AbstractAnalyzer;
import org.apache.cassandra.index.sai.utils.IndexTermType;
import org.apache.cassandra.index.sai.utils.PrimaryKey;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.utils.bytecomparable.ByteComparable;
import org.jspecify.annotations.Nullable;

/**
 * A storage-attached index (SAI), as a heap stores it. Terms use SAI's own byte-comparable encoding, so the entries
 * sort in the order that SAI's query bounds expect. An entry has this layout:
 *
 * <pre>
 * key    the term, the partition key, the row's clustering key
 * value  the lengths of the term and of the partition key; an empty row with the clustering's original bytes
 * </pre>
 *
 * <p>Immutable, so writers and queries on any thread may share it.
 */
final class AttachedIndex extends HeapIndex {
    /**
     * A larger value is never indexed, however SAI's guardrails are set. By default the guardrails refuse terms above 8
     * KiB.
     */
    private static final int MAX_TERM_BYTES = 128 << 10;
    /**
     * A term of at most this size is assumed never to have been refused by a guardrail. Most writes then need no lookup
     * to learn whether an earlier entry exists.
     */
    private static final int SHORT_TERM_BYTES = 32;

    final StorageAttachedIndex index;
    private final ColumnFamilyStore table;
    private final IndexTermType type;
    private final RowFormat rows;

    AttachedIndex(StorageAttachedIndex index) {
        super(index.getIndexMetadata());
        this.index = index;
        this.table = index.baseCfs();
        this.type = index.termType();
        this.rows = new RowFormat(table.metadata(), ColumnDictionary.EMPTY);
    }

    @Override
    public void entries(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries) {
        entries(partition, row, term -> true, entries);
    }

    @Override
    public void admittedEntries(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries) {
        entries(partition, row, guardrail(partition), entries);
    }

    @Override
    public boolean mayHaveRefused(byte[] value) {
        return new Input(value, 0, value.length).readUnsignedVInt() > SHORT_TERM_BYTES;
    }

    /** Returns SAI's own check of a term's size, which logs a warning for each term that it refuses. */
    private Predicate<ByteBuffer> guardrail(DecoratedKey partition) {
        return term -> index.validateTermSize(partition, term, false, null);
    }

    private void entries(
            DecoratedKey partition, Row row, Predicate<ByteBuffer> isWanted, BiConsumer<byte[], byte[]> entries) {
        terms(partition, row, isWanted, term -> {
            byte[] partitionKey = Keys.partition(partition);
            Output value = new Output();
            value.writeUnsignedVInt(term.length);
            value.writeUnsignedVInt(partitionKey.length);
            byte[] emptyRow = rows.encodeRow(BTreeRow.emptyRow(row.clustering()));
            value.writeBytes(emptyRow, 0, emptyRow.length);
            entries.accept(
                    Bytes.concat(term, partitionKey, Keys.clustering(table.getComparator(), row.clustering())),
                    value.toByteArray());
        });
    }

    /** Passes to the consumer each term that the row would be indexed under with the current guardrails. */
    void terms(DecoratedKey partition, Row row, Consumer<byte[]> terms) {
        terms(partition, row, guardrail(partition), terms);
    }

    private void terms(DecoratedKey partition, Row row, Predicate<ByteBuffer> isWanted, Consumer<byte[]> terms) {
        if (!row.hasLiveData(BEFORE_ANY_EXPIRY, false)) {
            return;
        }
        if (!type.isNonFrozenCollection()) {
            termsOfValue(type.valueOf(partition, row, BEFORE_ANY_EXPIRY), isWanted, terms);
        } else if (row.isStatic() == type.columnMetadata().isStatic()) {
            Optional.ofNullable(type.valuesOf(row, BEFORE_ANY_EXPIRY))
                    .ifPresent(values -> values.forEachRemaining(value -> termsOfValue(value, isWanted, terms)));
        }
    }

    private void termsOfValue(@Nullable ByteBuffer value, Predicate<ByteBuffer> isWanted, Consumer<byte[]> terms) {
        if (value == null || (!value.hasRemaining() && type.skipsEmptyValue())) {
            return;
        }
        boolean fits = value.remaining() <= MAX_TERM_BYTES;
        Consumer<ByteBuffer> addIfWanted = token -> {
            // Test the guardrail before the fixed limit, so that the guardrail also warns of terms above that limit.
            if (isWanted.test(token) && fits) {
                terms.accept(term(token));
            }
        };
        ByteBuffer encoded = type.asIndexBytes(value.duplicate());
        if (!index.hasAnalyzer() || !fits) {
            addIfWanted.accept(encoded);
            return;
        }
        AbstractAnalyzer analyzer = index.analyzer();
        try {
            analyzer.reset(encoded);
            analyzer.forEachRemaining(addIfWanted);
        } finally {
            analyzer.end();
        }
    }

    /** Converts a value in SAI's encoding to the bytes with which the keys of its entries begin. */
    byte[] term(ByteBuffer encoded) {
        return Keys.term(type.asComparableBytes(encoded, ByteComparable.Version.OSS50));
    }

    PrimaryKey primaryKey(Entry entry) {
        Input in = new Input(entry.array(), entry.valueOffset(), entry.valueLength());
        int termBytes = (int) in.readUnsignedVInt();
        byte[] partitionKey = Arrays.copyOfRange(entry.key(), termBytes, termBytes + (int) in.readUnsignedVInt());
        return primaryKey(
                Keys.decodePartition(partitionKey, table.getPartitioner()),
                rows.decodeClustering(entry.array(), in.position(), in.remaining()));
    }

    PrimaryKey primaryKey(DecoratedKey partition, Clustering<?> clustering) {
        return index.hasClustering()
                ? index.keyFactory().create(partition, clustering)
                : index.keyFactory().create(partition);
    }

    /**
     * Returns the key at which to start a scan for the term's entries at or after the target. No such entry has a lower
     * key. The key leaves out the clustering if the entries may be those of static rows, because SAI treats a static
     * row as equal to every row of its partition.
     */
    byte[] seekKey(byte[] term, PrimaryKey target) {
        ColumnMetadata column = type.columnMetadata();
        boolean byRow = target.kind() == PrimaryKey.Kind.WIDE && !column.isStatic() && !column.isPartitionKey();
        return Bytes.concat(
                term,
                Keys.partition(positionOf(target)),
                byRow
                        ? Keys.clustering(
                                table.getComparator(),
                                Slice.make(target.clustering()).start())
                        : new byte[0]);
    }

    static PartitionPosition positionOf(PrimaryKey key) {
        return key.kind() == PrimaryKey.Kind.TOKEN ? key.token().minKeyBound() : key.partitionKey();
    }
}
