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
 * The keys of the trees: byte strings that compare, unsigned, exactly as Cassandra compares what they stand for.
 * Two are equal only if Cassandra takes their sources for equal, and none is a proper prefix of another.
 *
 * <p>They are in Cassandra's byte-comparable form (OSS50), except where that departs from its own comparators.
 */
public final class Keys {
    /** Cassandra sorts the static row just after the lowest bound, where OSS50 has it before. */
    private static final int STATIC_TERMINATOR = LT_NEXT_COMPONENT + 1;

    /** Two separators, a Murmur3 token, the end of the escaped key and the terminator, and room for some escapes. */
    private static final int PARTITION_OVERHEAD_BYTES = 16;

    private static final int CLUSTERING_CAPACITY_BYTES = 32;

    private Keys() {}

    /** The key of a partition, or of the bound before or after all partitions of a token. */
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
            // Other tokens vary in length and some cannot be decoded, so this lets the decoder step over them.
            // It follows the terminator, by when any two keys have already differed.
            out.writeLong(tokenBytes);
        }
        return out.toByteArray();
    }

    /** The inverse of {@link #partition} for a partition's key. It returns the original bytes, whatever their type. */
    public static DecoratedKey decodePartition(byte[] key, IPartitioner partitioner) {
        return partitioner instanceof Murmur3Partitioner ? decodeMurmur3(key) : decodeByTrailer(key, partitioner);
    }

    /**
     * The key of a row or a bound. Values that the comparator takes for equal share a key, so it cannot be decoded.
     *
     * <p>The comparator must know every field of the user types in the prefix. Any later one gives the same key.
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

    /** A byte-comparable value of any length as the start of a key: in the same order, and no proper prefix of another. */
    public static byte[] term(ByteSource comparable) {
        Output plain = new Output();
        OrderedValues.drain(comparable, plain);
        Output out = new Output(plain.size() + CLUSTERING_CAPACITY_BYTES);
        Escaping.write(ByteBuffer.wrap(plain.toByteArray()), out);
        out.writeByte(TERMINATOR);
        return out.toByteArray();
    }

    /** Says which column keeps the table from having keys, if one does. */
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
            // These compare by UTF-16 code unit, which is not the order of the UTF-8 in OSS50.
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
