package io.cassandrapmem.storage.format;

import static org.apache.cassandra.utils.bytecomparable.ByteComparable.Version.OSS50;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.GT_NEXT_COMPONENT;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.LT_NEXT_COMPONENT;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.NEXT_COMPONENT;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.TERMINATOR;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Optional;
import org.apache.cassandra.db.BufferDecoratedKey;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.dht.IPartitioner;
import org.apache.cassandra.dht.LocalPartitioner;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.dht.Murmur3Partitioner.LongToken;
import org.apache.cassandra.dht.OrderPreservingPartitioner.StringToken;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.bytecomparable.ByteSource;

/**
 * Makes the keys of the trees. Compared as unsigned bytes, keys have exactly the order that Cassandra gives the
 * partition positions or clusterings that they encode. Two keys are equal only if Cassandra considers their sources
 * equal, and no key is a proper prefix of another.
 *
 * <p>Keys are in Cassandra's byte-comparable form (OSS50), except in the cases that {@code docs/row-format.md} lists.
 * In most of those cases, OSS50 disagrees with Cassandra's own comparators.
 */
public final class Keys {
    /**
     * Cassandra's comparator sorts the static row just after the lowest bound, but OSS50 sorts it before that bound.
     */
    private static final int STATIC_TERMINATOR = LT_NEXT_COMPONENT + 1;

    /**
     * The initial buffer space for the parts of a tree key other than the partition key's bytes: two separators, a
     * Murmur3 token, the end marker of the escaped bytes, the terminator, and a few escapes.
     */
    private static final int PARTITION_OVERHEAD_BYTES = 16;

    private static final int CLUSTERING_CAPACITY_BYTES = 32;

    private Keys() {}

    /** Returns the key of a partition, or of the bound before or after all partitions that have one token. */
    public static byte[] partition(PartitionPosition position) {
        Token token = position.getToken();
        if (!(position instanceof DecoratedKey)) {
            Output out = new Output(PARTITION_OVERHEAD_BYTES);
            writeToken(token, out);
            out.writeByte(((Token.KeyBound) position).isMinimumBound ? LT_NEXT_COMPONENT : GT_NEXT_COMPONENT);
            return out.toByteArray();
        }
        ByteBuffer key = ((DecoratedKey) position).getKey();
        Output out = new Output(PARTITION_OVERHEAD_BYTES + key.remaining());
        writeToken(token, out);
        int tokenBytes = out.size();
        out.writeByte(NEXT_COMPONENT);
        Escaping.write(key, out);
        out.writeByte(TERMINATOR);
        if (!(token instanceof LongToken)) {
            // Other tokens vary in length and some cannot be decoded, so append the token's length for the decoder to
            // skip the token. The length cannot affect the order: any two different keys differ at or before the
            // terminator.
            out.writeLong(tokenBytes);
        }
        return out.toByteArray();
    }

    /**
     * The inverse of {@link #partition}, for the key of a partition and not of a bound. The result has the original
     * bytes of the partition key, whatever its type.
     */
    public static DecoratedKey decodePartition(byte[] key, IPartitioner partitioner) {
        return partitioner instanceof Murmur3Partitioner ? decodeMurmur3(key) : decodeByTrailer(key, partitioner);
    }

    /**
     * Returns the key of a row or a bound. Values that the comparator considers equal have the same key even if their
     * bytes differ, so the key cannot be decoded.
     *
     * <p>The comparator must know every field of the user type values in the prefix. A comparator from a later schema,
     * whose user types have more fields, gives the same key.
     */
    public static byte[] clustering(ClusteringComparator comparator, ClusteringPrefix<?> prefix) {
        Output out = new Output(CLUSTERING_CAPACITY_BYTES);
        for (int i = 0; i < prefix.size(); i++) {
            OrderedValues.write(comparator.subtype(i), prefix.get(i) == null ? null : prefix.bufferAt(i), out);
        }
        boolean isStatic = prefix.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING;
        out.writeByte(isStatic ? STATIC_TERMINATOR : prefix.kind().asByteComparableValue(OSS50));
        return out.toByteArray();
    }

    /**
     * Encodes an index term of any length as the first part of a key. The results sort as the terms do, and no result
     * is a proper prefix of another.
     */
    public static byte[] term(ByteSource comparable) {
        Output plain = new Output();
        OrderedValues.drain(comparable, plain);
        Output out = new Output(plain.size() + CLUSTERING_CAPACITY_BYTES);
        Escaping.write(ByteBuffer.wrap(plain.toByteArray()), out);
        out.writeByte(TERMINATOR);
        return out.toByteArray();
    }

    /** Returns a message that names a key column whose type this class cannot encode, or empty if there is none. */
    public static Optional<String> unsupported(TableMetadata table) {
        if (table.partitioner instanceof LocalPartitioner) {
            AbstractType<?> tokenType = table.partitioner.getTokenValidator();
            if (!OrderedValues.supports(tokenType)) {
                return Optional.of(
                        describeUnsupported(table.partitionKeyColumns().get(0), tokenType));
            }
        }
        return table.clusteringColumns().stream()
                .filter(column -> !OrderedValues.supports(column.type))
                .findFirst()
                .map(column -> describeUnsupported(column, column.type));
    }

    private static String describeUnsupported(ColumnMetadata column, AbstractType<?> type) {
        return "key column " + column.name.toCQLString() + " has type "
                + type.unwrap().asCQL3Type() + ", whose custom order cannot be kept in a tree";
    }

    private static void writeToken(Token token, Output out) {
        if (token instanceof LocalPartitioner.LocalToken) {
            OrderedValues.write(token.getPartitioner().getTokenValidator(), (ByteBuffer) token.getTokenValue(), out);
            return;
        }
        out.writeByte(NEXT_COMPONENT);
        if (token instanceof LongToken) {
            out.writeLong(token.getLongValue() ^ Long.MIN_VALUE);
        } else if (token instanceof StringToken) {
            // String tokens compare by UTF-16 code unit. OSS50 encodes them as UTF-8, which has another order.
            String text = (String) token.getTokenValue();
            ByteBuffer codeUnits = ByteBuffer.allocate(Character.BYTES * text.length());
            codeUnits.asCharBuffer().put(text);
            Escaping.write(codeUnits, out);
        } else {
            OrderedValues.drain(token.asComparableBytes(OSS50), out);
        }
    }

    private static DecoratedKey decodeMurmur3(byte[] key) {
        Input in = new Input(key, 0, key.length);
        expectSeparator(in);
        Token token = new LongToken(in.readLong() ^ Long.MIN_VALUE);
        return new BufferDecoratedKey(token, readOriginalKey(in));
    }

    private static DecoratedKey decodeByTrailer(byte[] key, IPartitioner partitioner) {
        int trailerOffset = key.length - Long.BYTES;
        long tokenBytes = new Input(key, trailerOffset, Long.BYTES).readLong();
        Input in = new Input(key, 0, trailerOffset);
        in.skip(in.checkedLength(tokenBytes));
        ByteBuffer original = readOriginalKey(in);

        DecoratedKey decoded;
        byte[] encodedAgain;
        try {
            decoded = partitioner.decorateKey(original);
            encodedAgain = partition(decoded);
        } catch (RuntimeException | AssertionError e) {
            throw new FormatException("A partition key is not a value of its type", e);
        }
        if (!Arrays.equals(encodedAgain, key)) {
            throw new FormatException("A partition key does not match its token");
        }
        return decoded;
    }

    private static ByteBuffer readOriginalKey(Input in) {
        expectSeparator(in);
        ByteBuffer original = Escaping.readTerminated(in);
        in.expectEnd();
        return original;
    }

    private static void expectSeparator(Input in) {
        if (in.readByte() != NEXT_COMPONENT) {
            throw in.malformed("a partition key lacks a separator");
        }
    }
}
