package io.cassandrapmem.tool;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.storage.model.Documents;
import io.cassandrapmem.storage.store.Generation;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Exports compressed rows after the segment in which their dictionary was first stored is lost. */
class LostDictionaryTest {
    private static final int ROWS = 5000;
    private static final int VALUE_BYTES = 500;

    @Test
    void theRowsOfTheOtherSegmentAreSaved() throws IOException {
        try (HeapOnFiles heap = new HeapOnFiles(new HeapOptions(32L << 20))) {
            heap.insert(ROWS, 1, VALUE_BYTES);
            heap.table().generation().compression().switchTo(Documents.anyDictionary(new Random(1)));
            heap.reopen(new HeapOptions(64L << 20));
            // Rows of this size are not compressed. They fill the first segment.
            IntStream.rangeClosed(1, 16).forEach(large -> heap.insert(-large, 1, 2 << 20));
            IntStream.range(0, ROWS).forEach(partition -> heap.insert(partition, 1, VALUE_BYTES));
            Generation generation = heap.table().generation();
            assertThat(generation.rawBytes() - generation.sizeBytes()).isGreaterThan(ROWS * VALUE_BYTES / 2);

            generation.compression().keepCopies();
            heap.stop();
            Files.delete(heap.file("segment-0000"));

            assertThat(heap.export()).isFalse();
            assertThat(heap.exported()).isSubsetOf(heap.written()).hasSizeGreaterThan(ROWS / 2);
        }
    }
}
