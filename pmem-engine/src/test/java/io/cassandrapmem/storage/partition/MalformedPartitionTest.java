package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.sim.Mutant;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.TableMetadata;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Decoding a randomly corrupted header and packed content either throws a {@link FormatException} or returns a
 * partition that can be encoded again.
 */
class MalformedPartitionTest {
    static LongStream seeds() {
        return Soak.seeds(20, 1000);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void isRefusedOrDecoded(long seed) {
        RandomRows.initializeCassandra();
        Random random = new Random(new SplittableRandom(seed).nextLong());
        RandomRows rows = new RandomRows(random);
        TableMetadata table = rows.table();
        RowFormat format = new RowFormat(table, ColumnDictionary.EMPTY.extendedWith(table.regularAndStaticColumns()));
        byte[] valid = anyPartition(rows, format, random);
        assertThat(recoded(format, valid)).isEqualTo(valid);

        int refused = 0;
        for (int left = 500; left > 0; left--) {
            byte[] stored;
            try {
                stored = recoded(format, Mutant.of(valid, random));
            } catch (FormatException e) {
                refused++;
                continue;
            }
            assertThat(recoded(format, stored)).isEqualTo(stored);
        }
        assertThat(refused).isPositive();
    }

    private static byte[] anyPartition(RandomRows rows, RowFormat format, Random random) {
        PartitionHeader header = new PartitionHeader();
        header.deletion = random.nextBoolean() ? rows.deletion() : DeletionTime.LIVE;
        header.expirySecond = random.nextBoolean() ? RandomRows.NOW_SECONDS : TimeBounds.NEVER;
        header.tombstoneSecond = random.nextBoolean() ? RandomRows.NOW_SECONDS : TimeBounds.NEVER;
        PackedContent content = new PackedContent(format);
        Stream.generate(() -> rows.anyRow(format.metadata()))
                .limit(3)
                .filter(row -> !row.isEmpty())
                .forEach(content::put);
        if (format.metadata().comparator.size() > 0) {
            content.put(rows.rangeTombstone(format.metadata()));
        }
        return encoded(header, content);
    }

    /**
     * Decodes and re-encodes a partition without comparing any clusterings. Cassandra's comparators do not validate
     * their input; in a heap, the checksum protects them from corrupt bytes.
     */
    private static byte[] recoded(RowFormat format, byte[] bytes) {
        Input in = new Input(bytes, 0, bytes.length);
        PartitionHeader header = PartitionHeader.read(in);
        assertThat(List.of(header.expirySecond, header.tombstoneSecond))
                .allMatch(second -> second >= 0 && second <= TimeBounds.NEVER);
        PackedContent content = PackedContent.read(format, bytes, in);
        Row staticRow = content.row(Clustering.STATIC_CLUSTERING, null);
        assertThat(staticRow == null || staticRow.isStatic()).isTrue();
        assertThat(content.rows(Slice.ALL, false, null)).toIterable().noneMatch(Row::isStatic);
        return encoded(header, content);
    }

    private static byte[] encoded(PartitionHeader header, PackedContent content) {
        Output out = new Output();
        header.write(out);
        content.write(out);
        return out.toByteArray();
    }
}
