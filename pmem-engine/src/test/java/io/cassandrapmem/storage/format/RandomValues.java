package io.cassandrapmem.storage.format;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.Duration;
import org.apache.cassandra.cql3.FieldIdentifier;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.AsciiType;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.ByteBufferAccessor;
import org.apache.cassandra.db.marshal.ByteType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.CollectionType;
import org.apache.cassandra.db.marshal.CompositeType;
import org.apache.cassandra.db.marshal.DecimalType;
import org.apache.cassandra.db.marshal.DoubleType;
import org.apache.cassandra.db.marshal.DurationType;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.InetAddressType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.IntegerType;
import org.apache.cassandra.db.marshal.LexicalUUIDType;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.marshal.ReversedType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.ShortType;
import org.apache.cassandra.db.marshal.SimpleDateType;
import org.apache.cassandra.db.marshal.TimeType;
import org.apache.cassandra.db.marshal.TimeUUIDType;
import org.apache.cassandra.db.marshal.TimestampType;
import org.apache.cassandra.db.marshal.TupleType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.marshal.UUIDType;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.serializers.CollectionSerializer;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * Makes random types, and values of those types. Values are built from a few distinct bytes and many edge cases. So
 * equal values, values that compare as equal but have different bytes, and common prefixes are all frequent.
 */
public final class RandomValues {
    public static final List<AbstractType<?>> SCALARS = List.of(
            AsciiType.instance,
            BooleanType.instance,
            ByteType.instance,
            BytesType.instance,
            DecimalType.instance,
            DoubleType.instance,
            FloatType.instance,
            InetAddressType.instance,
            Int32Type.instance,
            IntegerType.instance,
            LexicalUUIDType.instance,
            LongType.instance,
            ShortType.instance,
            SimpleDateType.instance,
            TimeType.instance,
            TimeUUIDType.instance,
            TimestampType.instance,
            UTF8Type.instance,
            UUIDType.instance);

    /** The types for which Cassandra refuses an empty value. */
    private static final List<AbstractType<?>> NEVER_EMPTY =
            List.of(ByteType.instance, ShortType.instance, SimpleDateType.instance, TimeType.instance);

    private static final List<Integer> EDGE_BYTES = List.of(0, 0, 0, 1, 0x38, 0x40, 0x7F, 0x80, 0xFE, 0xFF, 0xFF);
    private static final List<String> CHARACTERS = List.of("\0", "a", "b", "\u00e9", "\uffee", "\ud83d\ude00");
    private static final int MAX_DEPTH = 2;

    private final Random random;

    public RandomValues(Random random) {
        this.random = random;
    }

    /** A type that may be part of a primary key. */
    public AbstractType<?> keyType() {
        return frozenType(MAX_DEPTH);
    }

    /** A type for a regular or a static column, complex or not. */
    public AbstractType<?> columnType() {
        return switch (random.nextInt(12)) {
            case 0 -> DurationType.instance;
            case 1, 2, 3 -> container(MAX_DEPTH, true);
            default -> keyType();
        };
    }

    public AbstractType<?> maybeReversed(AbstractType<?> type) {
        return random.nextBoolean() ? ReversedType.getInstance(type) : type;
    }

    /** A valid value, which is now and then empty. Its buffer does not start at position 0. */
    public ByteBuffer value(AbstractType<?> type) {
        AbstractType<?> base = type.unwrap();
        boolean mayBeEmpty = !NEVER_EMPTY.contains(base) && !base.isVector();
        ByteBuffer value = mayBeEmpty && oneIn(8) ? ByteBufferUtil.EMPTY_BYTE_BUFFER : nonEmptyValue(base);
        ByteBuffer shifted = ByteBuffer.allocate(value.remaining() + 2);
        return shifted.put(1, value, value.position(), value.remaining())
                .position(1)
                .limit(1 + value.remaining());
    }

    public ByteBuffer nonEmptyValue(AbstractType<?> type) {
        ByteBuffer value;
        do {
            value = anyValue(type.unwrap());
        } while (!value.hasRemaining());
        return value;
    }

    public boolean oneIn(int odds) {
        return random.nextInt(odds) == 0;
    }

    public <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    public static UserType userType(List<AbstractType<?>> fieldTypes, boolean isMultiCell) {
        List<FieldIdentifier> names = IntStream.range(0, fieldTypes.size())
                .mapToObj(i -> FieldIdentifier.forUnquoted("f" + i))
                .toList();
        return new UserType("ks", ByteBufferUtil.bytes("udt"), names, fieldTypes, isMultiCell);
    }

    private AbstractType<?> frozenType(int depth) {
        if (depth == 0 || !oneIn(3)) {
            return pick(SCALARS);
        }
        return switch (random.nextInt(7)) {
            case 0 -> new TupleType(several(1, () -> frozenType(depth - 1)));
            case 1 -> VectorType.getInstance(frozenType(depth - 1), 1 + random.nextInt(3));
            case 2 -> CompositeType.getInstance(this.<AbstractType<?>>several(1, () -> maybeReversed(pick(SCALARS))));
            default -> container(depth, false);
        };
    }

    private AbstractType<?> container(int depth, boolean isMultiCell) {
        return switch (random.nextInt(4)) {
            case 0 -> ListType.getInstance(frozenType(depth - 1), isMultiCell);
            case 1 -> SetType.getInstance(frozenType(depth - 1), isMultiCell);
            case 2 -> MapType.getInstance(frozenType(depth - 1), frozenType(depth - 1), isMultiCell);
            default -> userType(several(1, () -> frozenType(depth - 1)), isMultiCell);
        };
    }

    private ByteBuffer anyValue(AbstractType<?> type) {
        if (type instanceof TupleType tuple) {
            return TupleType.buildValue(tuple.allTypes().stream()
                    .limit(1 + random.nextInt(tuple.size()))
                    .map(field -> oneIn(3) ? null : value(field))
                    .toArray(ByteBuffer[]::new));
        }
        if (type instanceof CollectionType<?> collection) {
            return collection(collection);
        }
        if (type instanceof VectorType<?> vector) {
            return vector.decomposeRaw(Stream.generate(() -> nonEmptyValue(vector.elementType))
                    .limit(vector.dimension)
                    .toList());
        }
        if (type instanceof CompositeType composite) {
            ByteBuffer[] components = composite.types.stream()
                    .limit(1 + random.nextInt(composite.types.size()))
                    .map(this::value)
                    .toArray(ByteBuffer[]::new);
            ByteBuffer value = CompositeType.build(ByteBufferAccessor.instance, oneIn(8), components);
            return value.put(value.limit() - 1, (byte) (random.nextInt(3) - 1));
        }
        return scalar(type);
    }

    private ByteBuffer collection(CollectionType<?> type) {
        AbstractType<?> firstType = type.subTypes().get(0);
        List<ByteBuffer> firsts = several(0, () -> value(firstType));
        if (!(type instanceof ListType)) {
            TreeSet<ByteBuffer> sorted = new TreeSet<>(firstType);
            sorted.addAll(firsts);
            firsts = List.copyOf(sorted);
        }
        List<ByteBuffer> elements = new ArrayList<>();
        for (ByteBuffer first : firsts) {
            elements.add(first);
            if (type instanceof MapType<?, ?> map) {
                elements.add(value(map.getValuesType()));
            }
        }
        return CollectionSerializer.pack(elements, firsts.size());
    }

    private ByteBuffer scalar(AbstractType<?> type) {
        return switch (type.getClass().getSimpleName()) {
            case "AsciiType" -> ByteBufferUtil.bytes(String.join("", several(1, () -> pick(CHARACTERS.subList(0, 3)))));
            case "UTF8Type" -> ByteBufferUtil.bytes(String.join("", several(1, () -> pick(CHARACTERS))));
            case "BytesType" -> bytes(oneIn(20) ? 200 : 1 + random.nextInt(4));
            case "ByteType" -> bytes(1);
            case "ShortType" -> bytes(2);
            case "SimpleDateType" -> bytes(4);
            case "TimeType" -> bytes(8).putInt(0, random.nextInt(2));
            case "InetAddressType" -> bytes(oneIn(2) ? 4 : 16);
            case "IntegerType" -> varint();
            case "DecimalType" -> decimal();
            case "FloatType" -> oneIn(3) ? bytes(4).putShort(0, (short) (oneIn(2) ? 0x7FC0 : 0xFF80)) : bytes(4);
            case "DoubleType" -> oneIn(3) ? bytes(8).putShort(0, (short) (oneIn(2) ? 0x7FF8 : 0xFFF0)) : bytes(8);
            case "TimeUUIDType" -> bytes(16).put(6, (byte) (0x10 | random.nextInt(2) * 0xF));
            case "UUIDType" -> bytes(16).put(6, (byte) (random.nextInt(3) << 4 | random.nextInt(2)));
            case "DurationType" -> DurationType.instance.decompose(Duration.newInstance(1, 2, random.nextInt(1000)));
            default -> bytes(type.valueLengthIfFixed());
        };
    }

    /**
     * Returns a varint with a length on either side of the length at which OSS50 changes its encoding. The value is
     * often padded with redundant sign bytes.
     */
    private ByteBuffer varint() {
        ByteBuffer value = bytes(1 + random.nextInt(oneIn(2) ? 2 : 10));
        byte[] padding = new byte[oneIn(2) ? random.nextInt(12) : 0];
        Arrays.fill(padding, (byte) (value.get(0) >> 7));
        return ByteBuffer.allocate(padding.length + value.remaining())
                .put(padding)
                .put(value)
                .flip();
    }

    private ByteBuffer decimal() {
        BigInteger digits = oneIn(2) ? BigInteger.valueOf(random.nextInt(25) - 12) : new BigInteger(varint().array());
        int zeros = random.nextInt(3);
        int scale = oneIn(6) ? pick(List.of(-1_000_000_000, -64, 63, 1_000_000_000)) : random.nextInt(3) - 1;
        return DecimalType.instance.decompose(
                new BigDecimal(digits.multiply(BigInteger.TEN.pow(zeros)), scale + zeros));
    }

    private ByteBuffer bytes(int length) {
        byte[] bytes = new byte[length];
        boolean isSparse = oneIn(2);
        for (int i = 0; i < length; i++) {
            if (!isSparse || oneIn(length)) {
                bytes[i] = (byte) (oneIn(8) ? random.nextInt() : pick(EDGE_BYTES));
            }
        }
        return ByteBuffer.wrap(bytes);
    }

    private <T> List<T> several(int min, Supplier<T> supplier) {
        return new ArrayList<>(
                Stream.generate(supplier).limit(random.nextInt(min, 4)).toList());
    }
}
