package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.Formats.formatOf;
import static io.cassandrapmem.storage.format.Formats.hex;
import static io.cassandrapmem.storage.format.Formats.roundTrip;
import static io.cassandrapmem.storage.format.RandomRows.newTable;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.sim.Mutant;
import io.cassandrapmem.art.sim.Soak;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.Function;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.dht.IPartitioner;
import org.apache.cassandra.schema.TableMetadata;

/**
 * Tests that for any input, a decoder either throws {@link FormatException} or returns a value that can be encoded
 * again.
 */
class MalformedInputTest {
    private static final int MUTATIONS = Soak.count(100, 10_000);

    @Property(tries = 300, seed = "1")
    void rowsAreRefusedOrDecoded(@ForAll Random random) {
        RandomRows rows = new RandomRows(random);
        TableMetadata table = rows.table();
        RowFormat format = formatOf(table);
        ColumnFilter filter = rows.columnFilter(table);

        fuzz(
                random,
                format.encodeRow(rows.anyRow(table)),
                bytes -> random.nextBoolean()
                        ? format.decodeRow(bytes, 0, bytes.length)
                        : format.decodeRow(bytes, 0, bytes.length, filter),
                row -> assertThat(format.encodeRow(roundTrip(format, row))).isEqualTo(format.encodeRow(row)));
    }

    @Property(tries = 100, seed = "2")
    void rangeTombstonesAreRefusedOrDecoded(@ForAll Random random) {
        RandomRows rows = new RandomRows(random);
        RowFormat format = formatOf(rows.table());

        fuzz(
                random,
                format.encodeRange(rows.rangeTombstone(format.metadata())),
                bytes -> format.decodeRange(bytes, 0, bytes.length),
                range -> {
                    byte[] again = format.encodeRange(range);
                    assertThat(format.decodeRange(again, 0, again.length)).isEqualTo(range);
                });
    }

    @Property(tries = 40, seed = "3")
    void dictionariesAreRefusedOrDecoded(@ForAll Random random) {
        TableMetadata table = new RandomRows(random).table();

        fuzz(random, formatOf(table).dictionary().encode(), ColumnDictionary::decode, dictionary -> {
            ColumnDictionary again = ColumnDictionary.decode(dictionary.encode());
            assertThat(new RowFormat(table, again).dictionary().size()).isEqualTo(dictionary.size());
        });
    }

    @Property(tries = 200, seed = "4")
    void partitionKeysAreRefusedOrDecoded(@ForAll Random random) {
        RandomValues values = new RandomRows(random).values();
        AbstractType<?> type = values.keyType();
        IPartitioner partitioner = KeysTest.anyPartitioner(values, type);

        fuzz(
                random,
                Keys.partition(partitioner.decorateKey(values.value(type))),
                bytes -> Keys.decodePartition(bytes, partitioner),
                key -> assertThat(Keys.decodePartition(Keys.partition(key), partitioner))
                        .isEqualTo(key));
    }

    @Example
    void eachFaultInARowIsNamed() {
        RowFormat format = formatOf(newTable()
                .addRegularColumn("a", Int32Type.instance)
                .addRegularColumn("s", SetType.getInstance(Int32Type.instance, true))
                .build());
        Map<String, String> faults = Map.ofEntries(
                Map.entry("20 00 00", "unknown flags"),
                Map.entry("00 0100 00", "1 clustering values"),
                Map.entry("02 00 8000000000000000 00", "means none"),
                Map.entry("06 00 0000000000000001 00 00", "expires without"),
                Map.entry("1a 00 0000000000000005 0101 00", "deletes nothing"),
                Map.entry("00 00 01 1002 00000000", "not in the dictionary"),
                Map.entry("00 00 02 00 00000000 1000 00000000", "out of place"),
                Map.entry("01 01 00 00000000", "out of place"),
                Map.entry("00 00 01 01 00000000", "a streak lacks"),
                Map.entry("00 00 01 1001 00 ffffffff07", "exceeds"),
                Map.entry("00 00 01 40 0101 00000000", "out of range"),
                Map.entry("00 00 00 00", "left over"));

        faults.forEach((row, message) -> assertThatThrownBy(() -> format.decodeRow(hex(row), 0, hex(row).length))
                .isInstanceOf(FormatException.class)
                .hasMessageContaining(message));
    }

    @Example
    void aDictionaryOfALaterVersionIsRefused() {
        assertThatThrownBy(() -> ColumnDictionary.decode(hex("02 00")))
                .isInstanceOf(FormatException.class)
                .hasMessageContaining("version 2");
    }

    private static <T> void fuzz(Random random, byte[] valid, Function<byte[], T> decoder, Consumer<T> check) {
        check.accept(decoder.apply(valid));
        assertThat(tryDecode(decoder, Arrays.copyOf(valid, random.nextInt(valid.length))))
                .isEmpty();
        for (int i = 0; i < MUTATIONS; i++) {
            tryDecode(decoder, Mutant.of(valid, random)).ifPresent(check);
        }
    }

    private static <T> Optional<T> tryDecode(Function<byte[], T> decoder, byte[] bytes) {
        try {
            return Optional.of(decoder.apply(bytes));
        } catch (FormatException expected) {
            return Optional.empty();
        }
    }
}
