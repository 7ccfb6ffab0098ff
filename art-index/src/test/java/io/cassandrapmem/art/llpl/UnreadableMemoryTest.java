package io.cassandrapmem.art.llpl;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Salvage;
import io.cassandrapmem.art.tree.Tree;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A page that raises SIGBUS, or a sector on which {@code pread} fails, is reported like any other damage. */
class UnreadableMemoryTest {
    private static final int ENTRIES = 200;
    /** Blocks of this size straddle pages of memory. */
    private static final int VALUE_BYTES = 1500;

    @TempDir(factory = Place.Tmpfs.class)
    private Path directory;

    /**
     * The JVM reports a fault later in compiled code than in the interpreter, so the reads are repeated until they are
     * compiled.
     */
    @Test
    void readsOfAPoisonedLeafAreDamageAndTheOthersGoOn() throws IOException {
        try (Heap heap = load()) {
            BadMemory.poison(segment(), BadMemory.pageWith(segment(), text(100)));
            Tree tree = tree(heap);
            for (int round = 0; round < 300; round++) {
                int lost = 0;
                for (int entry = 0; entry < ENTRIES; entry++) {
                    try {
                        assertThat(Arrays.equals(tree.get(key(entry)), value(entry)))
                                .isTrue();
                    } catch (HeapDamagedException e) {
                        assertThat(e).hasMessageContainingAll(segment().toString(), "the device cannot read it");
                        lost++;
                    }
                }
                assertThat(lost).isBetween(3, 4);
            }
            List<HeapException> findings = new ArrayList<>();
            assertThat(salvage(heap, findings))
                    .isEqualTo(ENTRIES - findings.size())
                    .isLessThan(ENTRIES);
            assertThat(Check.findings(new Forest(heap))).hasSameSizeAs(findings);
        }
    }

    @Test
    void readsOfAPoisonedWordAreDamage() throws IOException {
        try (Heap heap = load()) {
            long[] word = new long[1];
            heap.shard(1).commit(Priority.WRITE, commit -> {
                word[0] = commit.allocate(Long.BYTES);
                commit.initialise(word[0], 1);
            });
            try (Pin pin = heap.shard(1).pin()) {
                BadMemory.poison(segment(), offsetOf(pin.damage(word[0], "")));
                for (int round = 0; round < 2000; round++) {
                    for (int sound = 0; sound < 2000; sound++) {
                        pin.word(heap.shard(1).root(0));
                    }
                    assertThatThrownBy(() -> pin.word(word[0])).hasMessageContaining("the device cannot read it");
                }
            }
        }
    }

    @Test
    void aWriteIntoAPoisonedPageFailsOnceAndChangesNothing() throws IOException {
        try (Heap heap = load()) {
            Tree tree = tree(heap);
            int page = BadMemory.pageWith(segment(), text(100));
            IntStream.range(95, 106).forEach(entry -> tree.remove(key(entry)));
            IntStream.range(0, 3).forEach(round -> heap.tidy());
            BadMemory.poison(segment(), page);

            List<Integer> refused = new ArrayList<>();
            for (int entry = ENTRIES; entry < 2 * ENTRIES; entry++) {
                try {
                    tree.put(key(entry), value(entry));
                    assertThat(tree.get(key(entry))).isEqualTo(value(entry));
                } catch (HeapDamagedException e) {
                    refused.add(entry);
                }
            }
            assertThat(refused)
                    .singleElement()
                    .satisfies(entry -> assertThat(tree.get(key(entry))).isNull());
            assertThat(Check.findings(new Forest(heap))).isEmpty();
        }
    }

    @Test
    void aPoisonedPageDirectoryDoesNotStopTheHeapWhenFreedBlocksAreReleased() throws IOException {
        try (Heap heap = load()) {
            try (Pin reader = heap.shard(0).pin()) {
                tree(heap).remove(key(0));
                heap.tidy();
                BadMemory.poison(segment(), offsetOf(reader.damage(Medium.EXTENT_HEAD_BYTES, "")));
            }
            IntStream.range(0, 3).forEach(round -> heap.tidy());
            assertThat(heap.takesWrites()).isTrue();
            // The counter that is compared with the witness is in the same page, so closing cannot advance it.
            assertThatThrownBy(heap::close).hasMessageContaining("the device cannot read it");
        }
    }

    @Test
    void poisonInWordsThatAwaitTheirFlushStopsTheHeapAndNotTheProcess() throws IOException {
        try (Heap heap = load()) {
            Tree tree = tree(heap);
            try (Pin pin = heap.shard(0).pin()) {
                BadMemory.poison(segment(), offsetOf(pin.damage(Medium.EXTENT_HEAD_BYTES, "")));
            }
            assertThatThrownBy(() -> IntStream.range(0, 2000)
                            .forEach(count ->
                                    tree.shard().commit(Priority.WRITE, commit -> tree.setRegister(commit, 0, count))))
                    .hasMessageContaining("the device cannot read it");
            assertThat(heap.stopCause()).containsInstanceOf(HeapDamagedException.class);
            assertThat(tree.get(key(1))).isEqualTo(value(1));
        }
    }

    @Test
    void offlineABadSectorCostsOnlyTheEntriesInIt() throws Throwable {
        load().close();
        List<HeapException> findings = new ArrayList<>();
        BadMemory.badSector(BadMemory.pageWith(segment(), text(100))).during(() -> {
            try (Heap heap = Heap.inspect(LlplMedium.openPrivately(new HeapPath(directory)), findings::add)) {
                assertThat(salvage(heap, findings)).isEqualTo(ENTRIES - findings.size());
            }
        });
        assertThat(findings)
                .hasSizeBetween(1, 2)
                .allSatisfy(finding -> assertThat(finding).hasMessageContaining("the device cannot read it"));
    }

    @Test
    void anImageThatDropsItsPagesKeepsWhatWasStoredToIt() throws IOException {
        byte[] content = new byte[5 * BadMemory.PAGE_BYTES + 16];
        Arrays.fill(content, (byte) 7);
        Path file = Files.write(directory.resolve("file"), content);
        try (FileImage image = new FileImage(file, content.length)) {
            byte[] read = new byte[content.length];
            image.read(0, read, 0, read.length);
            image.write(2 * BadMemory.PAGE_BYTES - 4, new byte[8], 0, 8);
            assertThat(image.unchangedBytes()).isEqualTo(4L * BadMemory.PAGE_BYTES);
            image.dropUnchanged();
            image.read(0, read, 0, read.length);

            assertThat(file).hasBinaryContent(content);
            Arrays.fill(content, 2 * BadMemory.PAGE_BYTES - 4, 2 * BadMemory.PAGE_BYTES + 4, (byte) 0);
            assertThat(read).isEqualTo(content);
        }
    }

    private static long offsetOf(HeapDamagedException place) {
        return Long.parseLong(place.damage().replaceAll(".* at offset (\\d+).*", "$1")) & -BadMemory.PAGE_BYTES;
    }

    private static int salvage(Heap heap, List<HeapException> findings) {
        List<byte[]> keys = new ArrayList<>();
        try (Pin pin = heap.shard(0).pin()) {
            Salvage.entries(pin, new Forest(heap).find(0, "tree"), findings::add)
                    .forEachRemaining(entry -> keys.add(entry.key()));
        }
        return keys.size();
    }

    private Heap load() {
        Heap heap = Place.open(directory, Place.options(Durability.PROCESS).withoutThreads());
        Tree tree = tree(heap);
        IntStream.range(0, ENTRIES).forEach(entry -> tree.put(key(entry), value(entry)));
        return heap;
    }

    private Path segment() {
        return new HeapPath(directory).segment(0);
    }

    private static Tree tree(Heap heap) {
        return new Forest(heap).open(0, "tree", Priority.WRITE);
    }

    private static String text(int entry) {
        return "<entry " + entry + ">";
    }

    private static byte[] key(int entry) {
        return new byte[] {(byte) (entry >> 8), (byte) entry};
    }

    private static byte[] value(int entry) {
        return Arrays.copyOf(text(entry).getBytes(ISO_8859_1), VALUE_BYTES);
    }
}
