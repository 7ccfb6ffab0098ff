package io.cassandrapmem.storage.format;

import static org.apache.cassandra.utils.bytecomparable.ByteComparable.Version.OSS50;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.END_OF_STREAM;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.NEXT_COMPONENT;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.NEXT_COMPONENT_EMPTY;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.NEXT_COMPONENT_EMPTY_REVERSED;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.NEXT_COMPONENT_NULL;
import static org.apache.cassandra.utils.bytecomparable.ByteSource.TERMINATOR;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.ByteBufferAccessor;
import org.apache.cassandra.db.marshal.ByteType;
import org.apache.cassandra.db.marshal.CompositeType;
import org.apache.cassandra.db.marshal.DecimalType;
import org.apache.cassandra.db.marshal.DoubleType;
import org.apache.cassandra.db.marshal.EmptyType;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.IntegerType;
import org.apache.cassandra.db.marshal.LegacyTimeUUIDType;
import org.apache.cassandra.db.marshal.LexicalUUIDType;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.marshal.PartitionerDefinedOrder;
import org.apache.cassandra.db.marshal.ReversedType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.ShortType;
import org.apache.cassandra.db.marshal.SimpleDateType;
import org.apache.cassandra.db.marshal.TimeType;
import org.apache.cassandra.db.marshal.TimeUUIDType;
import org.apache.cassandra.db.marshal.TimestampType;
import org.apache.cassandra.db.marshal.TupleType;
import org.apache.cassandra.db.marshal.UUIDType;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.serializers.MarshalException;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.apache.cassandra.utils.bytecomparable.ByteSource;
import org.jspecify.annotations.Nullable;

/**
 * Writes a value as a component of a key. Compared as unsigned bytes, components have exactly the order that the type
 * gives the values.
 *
 * <p>The encoding is Cassandra's byte-comparable form (OSS50) wherever that form has the type's order. It does not for
 * NaNs and for varints with redundant sign bytes, so this class normalises those values first. Nor does it for null and
 * empty values nested in another value, so this class encodes tuples, collections, vectors and composites itself.
 */
final class OrderedValues {
    /** Writes the body of a value that is not empty. */
    private interface Encoder {
        void write(AbstractType<?> type, ByteBuffer value, Output out);
    }

    private static final Encoder ESCAPED = (type, value, out) -> Escaping.write(value, out);

    /** The encoders, by the exact class of the type, because a subclass may have a different order. */
    private static final Map<Class<?>, Encoder> ENCODERS = new HashMap<>();

    // The first byte of a decimal.
    private static final int NEGATIVE = 0x7F;
    private static final int ZERO = 0x80;
    private static final int POSITIVE = 0x81;

    static {
        register(OrderedValues::writeSigned, ByteType.class, ShortType.class, Int32Type.class, TimestampType.class);
        register(OrderedValues::writeOss50, BooleanType.class, LongType.class, SimpleDateType.class, TimeType.class);
        register(OrderedValues::writeOss50, UUIDType.class, TimeUUIDType.class, LegacyTimeUUIDType.class);
        register(OrderedValues::writeOss50, LexicalUUIDType.class, PartitionerDefinedOrder.class, EmptyType.class);
        register((type, value, out) -> writeFloat(value, out), FloatType.class);
        register((type, value, out) -> writeDouble(value, out), DoubleType.class);
        register((type, value, out) -> writeVarint(value, out), IntegerType.class);
        register((type, value, out) -> writeDecimal(value, out), DecimalType.class);
        register(OrderedValues::writeTuple, TupleType.class, UserType.class);
        register(OrderedValues::writeCollection, ListType.class, SetType.class, MapType.class);
        register(OrderedValues::writeVector, VectorType.class);
        register(OrderedValues::writeComposite, CompositeType.class);
    }

    private OrderedValues() {}

    /** Returns whether this class can reproduce the order of the type, and of every type nested in it. */
    static boolean supports(AbstractType<?> type) {
        AbstractType<?> base = type.unwrap();
        return encoderOf(base) != null && base.subTypes().stream().allMatch(OrderedValues::supports);
    }

    /**
     * Writes a separator byte and then the value's body. A null value has a separator of its own and no body. So does
     * an empty value, unless its type compares as plain bytes.
     */
    static void write(AbstractType<?> type, @Nullable ByteBuffer value, Output out) {
        AbstractType<?> base = type.unwrap();
        Encoder encoder = encoderOf(base);
        if (encoder == null) {
            throw new IllegalArgumentException("Values of type " + type + " cannot be part of a key");
        }
        if (value == null) {
            out.writeByte(NEXT_COMPONENT_NULL);
        } else if (!value.hasRemaining() && encoder != ESCAPED) {
            out.writeByte(isDescending(type) ? NEXT_COMPONENT_EMPTY_REVERSED : NEXT_COMPONENT_EMPTY);
        } else {
            out.writeByte(NEXT_COMPONENT);
            int bodyPosition = out.size();
            encoder.write(base, value, out);
            if (isDescending(type)) {
                out.invertFrom(bodyPosition);
            }
        }
    }

    /** Copies all the bytes of the source to the output. A null source has no bytes. */
    static void drain(@Nullable ByteSource source, Output out) {
        if (source != null) {
            for (int next = source.next(); next != END_OF_STREAM; next = source.next()) {
                out.writeByte(next);
            }
        }
    }

    private static void register(Encoder encoder, Class<?>... typeClasses) {
        for (Class<?> typeClass : typeClasses) {
            ENCODERS.put(typeClass, encoder);
        }
    }

    /** Returns null if the type has a custom order that this class cannot reproduce. */
    private static @Nullable Encoder encoderOf(AbstractType<?> type) {
        Encoder encoder = ENCODERS.get(type.getClass());
        return encoder == null && type.isByteOrderComparable ? ESCAPED : encoder;
    }

    private static boolean isDescending(AbstractType<?> type) {
        return type.isReversed() && !isDescending(((ReversedType<?>) type).baseType);
    }

    private static void writeOss50(AbstractType<?> type, ByteBuffer value, Output out) {
        drain(type.asComparableBytes(value, OSS50), out);
    }

    private static void writeSigned(AbstractType<?> type, ByteBuffer value, Output out) {
        // Check the width: the key of a value with the wrong width could be a prefix of another key.
        type.validate(value);
        int signPosition = out.size();
        out.writeValue(value, ByteBufferAccessor.instance);
        out.setByte(signPosition, value.get(value.position()) ^ 0x80);
    }

    private static void writeFloat(ByteBuffer value, Output out) {
        int withCanonicalNaN = Float.floatToIntBits(ByteBufferUtil.toFloat(value));
        writeOss50(FloatType.instance, ByteBufferUtil.bytes(withCanonicalNaN), out);
    }

    private static void writeDouble(ByteBuffer value, Output out) {
        long withCanonicalNaN = Double.doubleToLongBits(ByteBufferUtil.toDouble(value));
        writeOss50(DoubleType.instance, ByteBufferUtil.bytes(withCanonicalNaN), out);
    }

    private static void writeVarint(ByteBuffer value, Output out) {
        ByteBuffer unpadded = IntegerType.instance.decompose(IntegerType.instance.compose(value));
        writeOss50(IntegerType.instance, unpadded, out);
    }

    /**
     * Writes the sign, the position of the decimal point, and the digits in pairs. This is not the OSS50 form, which
     * needs a long division for each pair of digits. For the longest decimal that a key may hold, those divisions would
     * stall the writes of a whole shard.
     */
    private static void writeDecimal(ByteBuffer value, Output out) {
        BigDecimal decimal = DecimalType.instance.compose(value);
        if (decimal.signum() == 0) {
            out.writeByte(ZERO);
            return;
        }
        out.writeByte(decimal.signum() < 0 ? NEGATIVE : POSITIVE);
        int magnitudePosition = out.size();
        String digits = decimal.unscaledValue().abs().toString();
        drain(ByteSource.variableLengthInteger((long) digits.length() - decimal.scale()), out);
        int end = digits.length();
        while (digits.charAt(end - 1) == '0') {
            end--;
        }
        for (int i = 0; i < end; i += 2) {
            int low = i + 1 < end ? digits.charAt(i + 1) - '0' : 0;
            out.writeByte(1 + 10 * (digits.charAt(i) - '0') + low);
        }
        out.writeByte(0);
        if (decimal.signum() < 0) {
            out.invertFrom(magnitudePosition);
        }
    }

    /** Leaves out trailing null fields, so that a key stays the same when ALTER TYPE adds a field. */
    private static void writeTuple(AbstractType<?> type, ByteBuffer value, Output out) {
        List<AbstractType<?>> fieldTypes = type.subTypes();
        ByteBuffer rest = value.duplicate();
        int written = 0;
        for (int i = 0; rest.hasRemaining(); i++) {
            ByteBuffer field = nextElement(rest);
            if (field == null) {
                continue;
            }
            if (i >= fieldTypes.size()) {
                throw new MarshalException("A value has more fields than its type " + type.asCQL3Type());
            }
            for (; written < i; written++) {
                out.writeByte(NEXT_COMPONENT_NULL);
            }
            write(fieldTypes.get(written++), field, out);
        }
        out.writeByte(TERMINATOR);
    }

    /** An entry is one element of a list or a set, or a key and a value of a map. */
    private static void writeCollection(AbstractType<?> type, ByteBuffer value, Output out) {
        List<AbstractType<?>> entryTypes = type.subTypes();
        ByteBuffer rest = value.duplicate();
        int entries = rest.getInt();
        if (entries < 0) {
            throw new MarshalException("A value of type " + type.asCQL3Type() + " has " + entries + " entries");
        }
        for (int i = 0; i < entries; i++) {
            for (AbstractType<?> elementType : entryTypes) {
                write(elementType, nextElement(rest), out);
            }
        }
        out.writeByte(TERMINATOR);
    }

    private static void writeVector(AbstractType<?> type, ByteBuffer value, Output out) {
        VectorType<?> vector = (VectorType<?>) type;
        for (ByteBuffer element : vector.split(value)) {
            write(vector.elementType, element, out);
        }
        out.writeByte(TERMINATOR);
    }

    private static void writeComposite(AbstractType<?> type, ByteBuffer value, Output out) {
        List<AbstractType<?>> componentTypes = type.subTypes();
        ByteBuffer rest = value.duplicate();
        boolean isStatic = CompositeType.isStaticName(value, ByteBufferAccessor.instance);
        out.writeByte(isStatic ? NEXT_COMPONENT_NULL : NEXT_COMPONENT);
        if (isStatic) {
            rest.position(rest.position() + Short.BYTES);
        }
        for (int i = 0; rest.hasRemaining(); i++) {
            write(componentTypes.get(i), ByteBufferUtil.readBytesWithShortLength(rest), out);
            out.writeByte(NEXT_COMPONENT);
            byte endOfComponent = rest.get();
            out.writeByte(endOfComponent ^ 0x80);
        }
        out.writeByte(TERMINATOR);
    }

    /** Consumes one length-prefixed element of a tuple or a collection. Returns null for a null element. */
    private static @Nullable ByteBuffer nextElement(ByteBuffer rest) {
        int lengthBytes = rest.getInt();
        return lengthBytes < 0 ? null : ByteBufferUtil.readBytes(rest, lengthBytes);
    }
}
