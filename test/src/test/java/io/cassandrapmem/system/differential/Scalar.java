package io.cassandrapmem.system.differential;

import static io.cassandrapmem.system.differential.Bytes.concat;
import static io.cassandrapmem.system.differential.Bytes.number;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import java.util.Set;

/**
 * CQL's native types, with random values that favour edge cases. Decimals get trailing zeros and varints get padding,
 * in an amount that is computed from the number, so that equal numbers always have equal bytes.
 */
enum Scalar implements Type {
    ASCII,
    BIGINT,
    BLOB,
    BOOLEAN,
    COUNTER,
    DATE,
    DECIMAL,
    DOUBLE,
    DURATION,
    FLOAT,
    INET,
    INT,
    SMALLINT,
    TEXT,
    TIME,
    TIMESTAMP,
    TIMEUUID,
    TINYINT,
    UUID,
    VARINT;

    private static final Set<Scalar> NEVER_EMPTY = Set.of(COUNTER, DATE, DURATION, SMALLINT, TIME, TINYINT);
    private static final long NANOS_PER_DAY = 86_400_000_000_000L;

    @Override
    public String cql() {
        return name().toLowerCase(Locale.ROOT);
    }

    @Override
    public ByteBuffer value(Dice dice) {
        return !NEVER_EMPTY.contains(this) && dice.oneIn(12) ? Bytes.EMPTY : nonEmptyValue(dice);
    }

    ByteBuffer nonEmptyValue(Dice dice) {
        return switch (this) {
            case ASCII -> string(dice, "a", "b", "\0", "\177");
            case TEXT -> string(dice, "a", "b", "\0", "\u00e9", "\uffff", "\ud83d\ude00");
            case BLOB -> concat(dice.repeat(1, 6, () -> number(dice.oneOf(0, 0, 1, 0x38, 0x40, 0xfe, 0xff), 1)));
            case BOOLEAN -> number(dice.below(2), 1);
            case TINYINT -> integer(dice, 1);
            case SMALLINT -> integer(dice, 2);
            case INT, DATE -> integer(dice, 4);
            case BIGINT, TIMESTAMP -> integer(dice, 8);
            case COUNTER -> number(dice.between(-1000, 1000), 8);
            case TIME -> number(dice.oneOf(0L, NANOS_PER_DAY - 1, Math.floorMod(dice.anyLong(), NANOS_PER_DAY)), 8);
            case FLOAT -> number(Float.floatToIntBits((float) real(dice)), 4);
            case DOUBLE -> number(Double.doubleToLongBits(real(dice)), 8);
            case VARINT -> varint(bigInteger(dice));
            case DECIMAL -> decimal(new BigDecimal(bigInteger(dice), dice.oneOf(0, 0, 1, 2, -3, 40)));
            case INET -> ByteBuffer.wrap(dice.bytes(dice.oneOf(4, 16)));
            case TIMEUUID -> uuid(dice, 1);
            case UUID -> uuid(dice, dice.oneOf(1, 4));
            // Months, days and nanoseconds, each a zigzag vint of one byte.
            case DURATION -> concat(dice.repeat(3, 3, () -> number(2L * dice.below(64), 1)));
        };
    }

    /** Values that rise with {@code n}. */
    ByteBuffer nth(int n) {
        return switch (this) {
            case INT -> number(n - 1000, 4);
            case TIMESTAMP -> number((n - 1000) * 86_400_000L, 8);
            case VARINT -> varint(BigInteger.valueOf(n - 1000).pow(5));
            case DECIMAL -> decimal(BigDecimal.valueOf(n - 1000, 2));
            case TEXT -> ByteBuffer.wrap("row\0%05d".formatted(n).getBytes(UTF_8));
            default -> throw new UnsupportedOperationException(this + " has no sequence");
        };
    }

    private static ByteBuffer string(Dice dice, String... alphabet) {
        return ByteBuffer.wrap(
                String.join("", dice.repeat(1, 6, () -> dice.oneOf(alphabet))).getBytes(UTF_8));
    }

    private static ByteBuffer integer(Dice dice, int widthBytes) {
        long least = 1L << (8 * widthBytes - 1);
        long small = dice.between(-3, 3);
        return number(dice.oneOf(small, small, least, least - 1, dice.anyLong()), widthBytes);
    }

    private static double real(Dice dice) {
        return dice.oneIn(2)
                ? dice.between(-20, 20) / 8.0
                : dice.oneOf(Double.NaN, 0.0, -0.0, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 1e-44, 1e38);
    }

    private static BigInteger bigInteger(Dice dice) {
        return new BigInteger(dice.bytes(dice.oneOf(1, 1, 2, 7, 8, 9, 30)));
    }

    private static ByteBuffer varint(BigInteger value) {
        int lengthBytes = value.bitLength() / 8 + 1;
        return lengthBytes <= 4
                ? number(value.longValue(), lengthBytes + Math.floorMod(value.intValue(), 3))
                : ByteBuffer.wrap(value.toByteArray());
    }

    private static ByteBuffer decimal(BigDecimal value) {
        BigDecimal plain = value.stripTrailingZeros();
        BigDecimal spelt = plain.setScale(plain.scale() + Math.floorMod(plain.hashCode(), 3));
        return concat(List.of(
                number(spelt.scale(), 4), ByteBuffer.wrap(spelt.unscaledValue().toByteArray())));
    }

    private static ByteBuffer uuid(Dice dice, long version) {
        long high = dice.oneOf(0L, -1L, dice.anyLong()) & ~0xf000L | version << 12;
        return concat(List.of(number(high, 8), integer(dice, 8)));
    }
}
