package io.cassandrapmem.storage.partition;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Mutant;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.storage.format.ColumnDictionary;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowFormat;
import io.cassandrapmem.storage.model.Documents;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.model.SimulatedStore;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Feeds the decoders of runs and of compressed partitions with corrupted values that have a valid checksum. A decoder
 * must return or throw a {@link FormatException}, and allocate little more than the largest frame can hold.
 */
@Timeout(value = 1, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class MalformedRunTest {
    private static final byte[] KEY = {1};
    private static final ThreadMXBean THREADS = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);

    @AutoClose
    private final SimulatedStore machine = new SimulatedStore(MediumKind.DAX);

    private final Tree tree = machine.store().forest().open(0, "values", Priority.WRITE);
    private final Compressor compressor = new Compressor(Map.of(1, Documents.anyDictionary(new Random(0))), 1);

    static LongStream seeds() {
        return Soak.seeds(12, 2000);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void aRunIsRefusedOrHasTheRowsThatItClaims(long seed) {
        Random random = new Random(seed);
        List<StoredRow> rows = similarRows(random, seed % 4 == 0 ? 1 : 2 + random.nextInt(8), seed % 2 == 0);
        byte[] valid = Run.encode(RunContent.EMPTY.changedTo(rows), seed % 2 == 0 ? compressor : Compressor.NONE);
        decode(
                valid,
                (entry, pin) -> assertThat(contents(new Run(entry).content(pin, compressor).rows))
                        .isEqualTo(contents(rows)));

        decode(valid, (entry, pin) -> assertThat(new Run(entry).dictionaryId).isEqualTo(seed % 2 == 0 ? 1 : 0));

        fuzz(valid, random, (entry, pin) -> {
            Run run = new Run(entry);
            List<StoredRow> found = List.copyOf(run.content(pin, compressor).rows);
            assertThat(found).hasSize(run.rowCount);
            assertThat(found.stream().mapToInt(row -> row.length).sum()).isEqualTo(run.plainBytes);
        });
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void aCompressedPartitionIsRefusedOrDecoded(long seed) {
        Random random = new Random(seed);
        Output content = new Output();
        content.writeByte(0);
        similarRows(random, 5, false).forEach(row -> row.writeSized(content));
        byte[] frame = compressor.compress(content.array(), 0, content.size());
        PartitionHeader header = new PartitionHeader();
        header.savedBytes = content.size() - frame.length;
        header.dictionaryId = 1;
        Output valid = new Output();
        header.write(valid);
        valid.writeBytes(frame, 0, frame.length);
        decode(
                valid.toByteArray(),
                (entry, pin) -> assertThat(packed(entry).items()).isEqualTo(5));

        fuzz(valid.toByteArray(), random, (entry, pin) -> packed(entry));
    }

    private PackedContent packed(Entry entry) {
        Input in = PartitionHeader.input(entry);
        return PartitionHeader.read(in)
                .packedContent(entry, in, new RowFormat(PlainTable.METADATA, ColumnDictionary.EMPTY), compressor);
    }

    private void fuzz(byte[] valid, Random random, BiConsumer<Entry, Pin> decoder) {
        int[] refused = {0};
        for (int left = 300; left > 0; left--) {
            decode(Mutant.of(valid, random), (entry, pin) -> {
                long before = THREADS.getCurrentThreadAllocatedBytes();
                try {
                    decoder.accept(entry, pin);
                } catch (FormatException e) {
                    refused[0]++;
                }
                assertThat(THREADS.getCurrentThreadAllocatedBytes() - before)
                        .isLessThan(2L * CompressionDictionary.MAX_PLAIN_BYTES);
            });
        }
        assertThat(refused[0]).isPositive();
    }

    private void decode(byte[] value, BiConsumer<Entry, Pin> decoder) {
        tree.put(KEY, value);
        try (Pin pin = tree.shard().pin()) {
            decoder.accept(tree.get(pin, KEY), pin);
        }
    }

    /**
     * Returns parts of one document, of a few lengths and with a few bytes changed.
     *
     * @param areShifted whether the parts begin at different places, so that only a dictionary can make them small
     */
    private static List<StoredRow> similarRows(Random random, int count, boolean areShifted) {
        List<StoredRow> rows = new ArrayList<>();
        while (rows.size() < count) {
            byte[] row = Documents.order(random).array();
            int start = areShifted ? 7 * rows.size() : 0;
            row[start] = 0;
            row[start + 1 + random.nextInt(80)] = (byte) random.nextInt();
            rows.add(new StoredRow(row, start, 95 + random.nextInt(3)));
        }
        return rows;
    }

    private static List<ByteBuffer> contents(List<StoredRow> rows) {
        return rows.stream()
                .map(row -> ByteBuffer.wrap(row.bytes, row.offset, row.length))
                .toList();
    }
}
