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
 * A storage-attached index. Its terms are Cassandra's own, so its entries are in the order that SAI's bounds expect.
 *
 * <pre>
 * key    the term, the partition's key, the row's clustering key
 * value  the lengths of the first two; an empty row with the clustering's original bytes
 * </pre>
 */
final class AttachedIndex extends HeapIndex {
    /** No larger term is indexed, however SAI's guardrails are set. By default they stop at 8 KiB. */
    private static final int MAX_TERM_BYTES = 128 << 10;
    /** Guardrails are taken never to have refused a term this short, which spares most writes a lookup. */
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
    public void admitted(DecoratedKey partition, Row row, BiConsumer<byte[], byte[]> entries) {
        entries(partition, row, guardrail(partition), entries);
    }

    @Override
    public boolean mayHaveRefused(byte[] value) {
        return new Input(value, 0, value.length).readUnsignedVInt() > SHORT_TERM_BYTES;
    }

    /** SAI's own test of a term's size, which logs a warning for a term that it refuses. */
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

    /** The terms that a row would be indexed under now. */
    void terms(DecoratedKey partition, Row row, Consumer<byte[]> terms) {
        terms(partition, row, guardrail(partition), terms);
    }

    private void terms(DecoratedKey partition, Row row, Predicate<ByteBuffer> isWanted, Consumer<byte[]> terms) {
        if (!row.hasLiveData(NO_EXPIRY_YET, false)) {
            return;
        }
        if (!type.isNonFrozenCollection()) {
            termsOfValue(type.valueOf(partition, row, NO_EXPIRY_YET), isWanted, terms);
        } else if (row.isStatic() == type.columnMetadata().isStatic()) {
            Optional.ofNullable(type.valuesOf(row, NO_EXPIRY_YET))
                    .ifPresent(values -> values.forEachRemaining(value -> termsOfValue(value, isWanted, terms)));
        }
    }

    private void termsOfValue(@Nullable ByteBuffer value, Predicate<ByteBuffer> isWanted, Consumer<byte[]> terms) {
        if (value == null || (!value.hasRemaining() && type.skipsEmptyValue())) {
            return;
        }
        boolean fits = value.remaining() <= MAX_TERM_BYTES;
        Consumer<ByteBuffer> offer = token -> {
            // In this order, so that the guardrail also warns of the largest terms.
            if (isWanted.test(token) && fits) {
                terms.accept(term(token));
            }
        };
        ByteBuffer encoded = type.asIndexBytes(value.duplicate());
        if (!index.hasAnalyzer() || !fits) {
            offer.accept(encoded);
            return;
        }
        AbstractAnalyzer analyzer = index.analyzer();
        try {
            analyzer.reset(encoded);
            analyzer.forEachRemaining(offer);
        } finally {
            analyzer.end();
        }
    }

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

    /** A key that no entry of the term at or after the target is below. To SAI a static row equals each row of its partition. */
    byte[] floor(byte[] term, PrimaryKey target) {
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
