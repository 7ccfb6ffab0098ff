package io.cassandrapmem.art.llpl;

import static io.cassandrapmem.art.medium.Medium.EXTENT_BYTES;
import static io.cassandrapmem.art.medium.Medium.EXTENT_HEAD_BYTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Forest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Asks the kernel which pages of a real heap on a disk are still to be written. */
class SyncInPiecesTest {
    @TempDir(factory = Place.Disk.class)
    private Path directory;

    @Test
    void thePiecesCoverEveryPageOfEverySegment() throws IOException {
        HeapPath path = new HeapPath(directory);
        LlplMedium medium = LlplMedium.open(path);
        HeapOptions options = new HeapOptions(64 << 20)
                .durability(Durability.PROCESS)
                .withoutThreads()
                .growUpTo(HeapOptions.MIN_SIZE_BYTES);
        try (Heap heap = Heap.open(medium, options)) {
            heap.resize(64 << 20);
            new Forest(heap).open(0, "tree", Priority.WRITE).put(new byte[] {1}, new byte[25 << 20]);
            assertThat(path.segments()).hasSizeGreaterThan(1);
            byte[] content = new byte[EXTENT_BYTES - EXTENT_HEAD_BYTES];
            for (long extent = 0; extent < medium.extents(); extent++) {
                medium.read(extent * EXTENT_BYTES + EXTENT_HEAD_BYTES, content, 0, content.length);
                medium.write(extent * EXTENT_BYTES + EXTENT_HEAD_BYTES, content, 0, content.length);
            }
            assertThat(dirtyKibibytes()).isPositive();
            List<Double> progress = new ArrayList<>();

            medium.sync(progress::add);

            assertThat(dirtyKibibytes()).isZero();
            assertThat(progress)
                    .hasSizeGreaterThanOrEqualTo(medium.extents())
                    .isSorted()
                    .endsWith(1.0);
        }
    }

    private long dirtyKibibytes() throws IOException {
        long total = 0;
        boolean isSegment = false;
        for (String line : Files.readAllLines(Path.of("/proc/self/smaps"))) {
            if (line.matches("\\p{XDigit}+-.*")) {
                isSegment = line.contains(directory.getFileName().toString());
            } else if (isSegment && line.matches("(Shared|Private)_Dirty:.*")) {
                total += Long.parseLong(line.replaceAll("\\D", ""));
            }
        }
        return total;
    }
}
