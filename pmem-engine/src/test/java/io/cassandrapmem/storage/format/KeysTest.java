package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.Formats.hex;
import static io.cassandrapmem.storage.format.RandomRows.newTable;
import static io.cassandrapmem.storage.format.RandomValues.userType;
import static org.apache.cassandra.utils.ByteBufferUtil.EMPTY_BYTE_BUFFER;
import static org.apache.cassandra.utils.ByteBufferUtil.bytes;
import static org.apache.cassandra.utils.bytecomparable.ByteComparable.Version.OSS50;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.fail;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Stream;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.lifecycle.BeforeContainer;
import org.apache.cassandra.db.BufferDecoratedKey;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.CompositeType;
import org.apache.cassandra.db.marshal.DecimalType;
import org.apache.cassandra.db.marshal.DynamicCompositeType;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.IntegerType;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.db.marshal.ReversedType;
import org.apache.cassandra.db.marshal.TupleType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.dht.ByteOrderedPartitioner;
import org.apache.cassandra.dht.IPartitioner;
import org.apache.cassandra.dht.LocalPartitioner;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.dht.OrderPreservingPartitioner;
import org.apache.cassandra.dht.RandomPartitioner;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.serializers.MarshalException;
import org.apache.cassandra.utils.bytecomparable.ByteComparable;
import org.apache.cassandra.utils.bytecomparable.ByteSourceInverse;

class KeysTest {
    @BeforeContainer
    static void initializeCassandra() {
        RandomRows.initializeCassandra();
    }

    @Property(tries = 1000, seed = "1")
    void valuesOfEveryTypeSortAsTheirKeys(@ForAll Random random) {
        RandomValues values = new RandomValues(random);
        AbstractType<?> type = values.maybeReversed(values.keyType());

        assertValuesSortAsKeys(
                type, Stream.generate(() -> values.value(type)).limit(40).toArray(ByteBuffer[]::new));
    }

    @Property(tries = 300, seed = "2")
    void rowsAndBoundsSortAsTheirKeys(@ForAll Random random) {
        RandomRows rows = new RandomRows(random);
        TableMetadata table = rows.table();
        List<ClusteringPrefix<?>> prefixes = new ArrayList<>(List.of(Clustering.STATIC_CLUSTERING));
        for (int i = 0; i < 8; i++) {
            Clustering<?> clustering = rows.clustering(table);
            prefixes.add(clustering);
            prefixes.add(clustering.asStartBound());
            prefixes.add(clustering.asEndBound());
            prefixes.add(rows.bound(table, random.nextBoolean()));
            prefixes.add(rows.bound(table, random.nextBoolean()).invert());
        }

        assertThat(Keys.unsupported(table)).isEmpty();
        assertSortAsKeys(prefixes, table.comparator::compare, prefix -> Keys.clustering(table.comparator, prefix));
    }

    @Property(tries = 300, seed = "3")
    void partitionsAndTokenBoundsSortAsTheirKeysAndDecode(@ForAll Random random) {
        RandomValues values = new RandomValues(random);
        AbstractType<?> type = values.oneIn(3) ? UTF8Type.instance : values.maybeReversed(values.keyType());
        IPartitioner partitioner = anyPartitioner(values, type);
        List<PartitionPosition> positions = new ArrayList<>();
        for (int i = 0; i < 12; i++) {
            DecoratedKey key = partitioner.decorateKey(values.value(type));
            DecoratedKey decoded = Keys.decodePartition(Keys.partition(key), partitioner);

            assertThat(decoded.getKey()).isEqualTo(key.getKey());
            assertThat(decoded.getToken()).isEqualTo(key.getToken());
            positions.addAll(
                    List.of(key, key.getToken().minKeyBound(), key.getToken().maxKeyBound()));
        }
        if (!(partitioner instanceof LocalPartitioner)) {
            positions.add(partitioner.getMinimumToken().minKeyBound());
        }

        assertSortAsKeys(positions, Comparator.naturalOrder(), Keys::partition);
    }

    @Property(tries = 500, seed = "4")
    void murmur3KeysAreExactlyOss50(@ForAll Random random, @ForAll long tokenValue) {
        Token token = new Murmur3Partitioner.LongToken(tokenValue);
        DecoratedKey key = new BufferDecoratedKey(token, new RandomValues(random).value(BytesType.instance));

        for (PartitionPosition position : List.of(key, token.minKeyBound(), token.maxKeyBound())) {
            assertThat(Keys.partition(position)).isEqualTo(oss50(position));
        }
    }

    @Property(tries = 50, seed = "5")
    void theBaseKeysInAnIndexSortAsTheirKeys(@ForAll Random random) {
        RandomValues values = new RandomValues(random);
        IPartitioner base = values.pick(
                List.of(Murmur3Partitioner.instance, RandomPartitioner.instance, ByteOrderedPartitioner.instance));

        assertValuesSortAsKeys(
                base.partitionOrdering(),
                Stream.generate(() -> values.value(BytesType.instance))
                        .limit(20)
                        .toArray(ByteBuffer[]::new));
    }

    @Example
    void theKeysHoldWhereOss50DisagreesWithTheComparator() {
        AbstractType<?> pair = new TupleType(List.of(Int32Type.instance, Int32Type.instance));
        assertOnlyOss50Fails(FloatType.instance, buffer("7fc00000"), buffer("ffc00001"));
        assertOnlyOss50Fails(
                pair,
                TupleType.buildValue((ByteBuffer) null, bytes(1)),
                TupleType.buildValue(EMPTY_BYTE_BUFFER, bytes(1)));
        assertOnlyOss50Fails(IntegerType.instance, buffer("01"), buffer("000000000000000001"));
        assertOnlyOss50Fails(
                CompositeType.getInstance(ReversedType.getInstance(Int32Type.instance)),
                buffer("0000 00"),
                buffer("0004 00000001 00"));
    }

    @Example
    void valuesThatAreEqualInDifferentBytesShareAKey() {
        AbstractType<?> pair = new TupleType(List.of(Int32Type.instance, Int32Type.instance));

        assertThat(keyOf(BooleanType.instance, buffer("01"))).isEqualTo(keyOf(BooleanType.instance, buffer("fe")));
        assertThat(keyOf(DecimalType.instance, DecimalType.instance.fromString("1.0")))
                .isEqualTo(keyOf(DecimalType.instance, DecimalType.instance.fromString("1.000")));
        assertThat(keyOf(pair, TupleType.buildValue(bytes(1))))
                .isEqualTo(keyOf(pair, TupleType.buildValue(bytes(1), null)));
    }

    @Example
    void reversingTwiceRestoresTheOrder() {
        AbstractType<?> type = ReversedType.getInstance(ReversedType.getInstance(Int32Type.instance));

        assertValuesSortAsKeys(type, EMPTY_BYTE_BUFFER, bytes(-1), bytes(1));
    }

    @Example
    void theLongestAndTheMostScaledDecimalsHaveKeys() {
        BigInteger longest = BigInteger.ONE.shiftLeft(8 * 65_000);
        ByteBuffer[] values = Stream.of(
                        new BigDecimal(longest, 0),
                        new BigDecimal(longest.add(BigInteger.ONE), 0),
                        BigDecimal.valueOf(-7, Integer.MAX_VALUE),
                        BigDecimal.valueOf(7, Integer.MAX_VALUE),
                        BigDecimal.valueOf(7, Integer.MIN_VALUE))
                .map(DecimalType.instance::decompose)
                .toArray(ByteBuffer[]::new);

        assertValuesSortAsKeys(DecimalType.instance, Arrays.copyOfRange(values, 0, 2));
        assertValuesSortAsKeys(DecimalType.instance, Arrays.copyOfRange(values, 2, 5));
    }

    @Example
    void addingAFieldToAUserTypeKeepsTheKeysOfOldValues() {
        AbstractType<?> before = userType(List.of(Int32Type.instance), false);
        AbstractType<?> after = userType(List.of(Int32Type.instance, UTF8Type.instance), false);
        ByteBuffer old = TupleType.buildValue(bytes(1));

        assertThat(keyOf(after, old)).isEqualTo(keyOf(before, old));
        assertThatThrownBy(() -> keyOf(before, TupleType.buildValue(bytes(1), bytes("new"))))
                .isInstanceOf(MarshalException.class);
    }

    @Example
    void aTypeWithACustomOrderIsRefusedByName() {
        AbstractType<?> custom = DynamicCompositeType.getInstance(Map.of((byte) 'i', Int32Type.instance));
        TableMetadata nested = newTable()
                .addClusteringColumn("ck", ReversedType.getInstance(ListType.getInstance(custom, false)))
                .build();
        TableMetadata index = TableMetadata.builder("ks", "t")
                .partitioner(new LocalPartitioner(custom))
                .addPartitionKeyColumn("indexed", custom)
                .build();

        assertThat(Keys.unsupported(nested).orElseThrow()).contains("column ck", "DynamicCompositeType");
        assertThat(Keys.unsupported(index).orElseThrow()).contains("column indexed", "DynamicCompositeType");
        assertThat(Keys.unsupported(newTable().addRegularColumn("v", custom).build()))
                .isEmpty();
    }

    @Example
    void theStoredKeysNeverChange() {
        ClusteringComparator comparator = new ClusteringComparator(
                ReversedType.getInstance(Int32Type.instance), UTF8Type.instance, DecimalType.instance);
        Clustering<?> clustering = Clustering.make(bytes(1), bytes("a\0b"), DecimalType.instance.fromString("12.30"));

        assertThat(Keys.clustering(comparator, clustering))
                .isEqualTo(hex("40 7ffffffe 40 6100ff6200 40 81820d1f00 38"));
        assertThat(Keys.partition(ByteOrderedPartitioner.instance.decorateKey(bytes("a"))))
                .isEqualTo(hex("40 6100 40 6100 38 0000000000000003"));
    }

    static IPartitioner anyPartitioner(RandomValues values, AbstractType<?> keyType) {
        return values.pick(List.of(
                Murmur3Partitioner.instance,
                RandomPartitioner.instance,
                ByteOrderedPartitioner.instance,
                OrderPreservingPartitioner.instance,
                new LocalPartitioner(keyType)));
    }

    private static void assertOnlyOss50Fails(AbstractType<?> type, ByteBuffer left, ByteBuffer right) {
        ClusteringComparator comparator = new ClusteringComparator(type);
        List<Clustering<?>> both = List.of(Clustering.make(left), Clustering.make(right));

        assertValuesSortAsKeys(type, left, right);
        assertThatThrownBy(() -> assertSortAsKeys(both, comparator, row -> oss50(comparator.asByteComparable(row))))
                .isInstanceOf(AssertionError.class);
    }

    private static void assertValuesSortAsKeys(AbstractType<?> type, ByteBuffer... values) {
        assertSortAsKeys(List.of(values), type, value -> keyOf(type, value));
    }

    private static <T> void assertSortAsKeys(List<T> items, Comparator<? super T> order, Function<T, byte[]> toKey) {
        List<byte[]> keys = items.stream().map(toKey).toList();
        for (int i = 0; i < items.size(); i++) {
            for (int j = 0; j < i; j++) {
                byte[] left = keys.get(i);
                byte[] right = keys.get(j);
                int expected = Integer.signum(order.compare(items.get(i), items.get(j)));
                boolean isPrefix = Arrays.mismatch(left, right) == Math.min(left.length, right.length);
                if (isPrefix || Integer.signum(Arrays.compareUnsigned(left, right)) != expected) {
                    HexFormat hex = HexFormat.of();
                    fail(
                            "%s gives %d, but the keys are %s, %s",
                            order, expected, hex.formatHex(left), hex.formatHex(right));
                }
            }
        }
    }

    private static byte[] keyOf(AbstractType<?> type, ByteBuffer value) {
        return Keys.clustering(new ClusteringComparator(type), Clustering.make(value));
    }

    private static byte[] oss50(ByteComparable comparable) {
        return ByteSourceInverse.readBytes(comparable.asComparableBytes(OSS50));
    }

    private static ByteBuffer buffer(String hex) {
        return ByteBuffer.wrap(hex(hex));
    }
}
