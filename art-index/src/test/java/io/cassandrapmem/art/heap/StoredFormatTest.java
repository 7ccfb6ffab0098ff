package io.cassandrapmem.art.heap;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.llpl.Place;
import io.cassandrapmem.art.llpl.PrivateMedium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Sweep;
import io.cassandrapmem.art.tree.Tree;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Opens a stored heap of each format version. Each fixture is a heap as a crash left it, with commits still in its
 * rings. Never change a fixture or what the tests expect of it: add a new fixture for a new format.
 */
class StoredFormatTest {
    /** From format 2 on, the tag of the tree "fans". */
    static final int TAG = 0x0102_0304;

    static Path fixture(int format) {
        return Path.of("src/test/resources/format-" + format + ".zip");
    }

    static HeapOptions options(long sizeBytes) {
        return new HeapOptions(sizeBytes)
                .durability(Durability.PROCESS)
                .shards(2)
                .bootId("fixture")
                .withoutThreads();
    }

    /**
     * Entries that produce a node of each size, each under a different first key byte and each with a key that ends at
     * the node. One further entry has a value of several blocks.
     */
    static NavigableMap<byte[], byte[]> fans() {
        NavigableMap<byte[], byte[]> entries = new TreeMap<>(Arrays::compareUnsigned);
        for (int children : List.of(3, 12, 40, 200)) {
            entries.put(new byte[] {(byte) children}, value(children, 0));
            for (int child = 0; child < children; child++) {
                entries.put(new byte[] {(byte) children, (byte) child, 7, 7}, value(child, 8 * child));
            }
        }
        entries.put(new byte[] {1}, value(1, 10_000));
        return entries;
    }

    /** So many entries that the record of a commit that overwrites them all is too large for a ring. */
    static NavigableMap<byte[], byte[]> grid(int version) {
        NavigableMap<byte[], byte[]> entries = new TreeMap<>(Arrays::compareUnsigned);
        for (int key = 0; key < 2560; key++) {
            entries.put(new byte[] {(byte) (key >> 8), (byte) key}, value(version, 3));
        }
        return entries;
    }

    /** 24 MiB of values, so that the heap needs a second segment. */
    static NavigableMap<byte[], byte[]> ballast() {
        NavigableMap<byte[], byte[]> entries = new TreeMap<>(Arrays::compareUnsigned);
        IntStream.range(0, 24).forEach(key -> entries.put(new byte[] {(byte) key}, new byte[1 << 20]));
        return entries;
    }

    static byte[] value(int seed, int length) {
        byte[] value = new byte[length];
        IntStream.range(0, length).forEach(i -> value[i] = (byte) (seed + i));
        return value;
    }

    @Test
    void format2KeepsTaggedEntriesFindableWithoutTheFirstSegment(@TempDir(factory = Place.Tmpfs.class) Path directory)
            throws IOException {
        unpack(2, directory, "segment-0001");
        List<HeapException> findings = new ArrayList<>();
        try (Heap heap = Heap.inspect(
                PrivateMedium.open(new HeapPath(directory), Heap::firstExtentOf, findings::add), findings::add, true)) {
            assertThat(heap.shardCount()).isEqualTo(2);
            Forest forest = new Forest(heap, findings::add);
            forest.tag("fans", TAG);
            NavigableMap<byte[], byte[]> fans = fans();
            List<Sweep.Stray> strays = new ArrayList<>();
            Sweep.run(forest, strays::add, findings::add);
            assertThat(strays).isNotEmpty().allSatisfy(stray -> {
                try (Pin pin = stray.shard.pin()) {
                    assertThat(Arrays.mismatch(stray.read(pin).value(), fans.get(stray.key())))
                            .isEqualTo(-1);
                }
            });
        }
    }

    private static void unpack(int format, Path directory, String... names) throws IOException {
        try (FileSystem zip = FileSystems.newFileSystem(fixture(format))) {
            for (String name : names) {
                Files.copy(zip.getPath(name), directory.resolve(name));
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void itOpensAndIsReadWhole(int format, @TempDir(factory = Place.Tmpfs.class) Path directory) throws IOException {
        unpack(format, directory, "segment-0000", "segment-0001");

        try (Heap heap = Heap.open(LlplMedium.open(new HeapPath(directory)), options(46 << 20))) {
            Forest forest = new Forest(heap);
            assertThat(Check.findings(forest)).isEmpty();
            assertThat(forest.trees(0)).extracting(Tree::name).containsExactlyInAnyOrder("fans", "nested", "ballast");
            try (Pin pin = heap.shard(0).pin()) {
                Tree nested = forest.find(0, "nested");
                Entry holder = nested.get(pin, new byte[0]);
                assertHolds(forest.find(0, "fans").cursor(pin, Scan.ASCENDING), fans());
                assertHolds(forest.find(0, "ballast").cursor(pin, Scan.ASCENDING), ballast());
                assertHolds(holder.subtree(0).cursor(pin, Scan.ASCENDING), fans());
                assertThat(holder.subtree(1).isEmpty()).isTrue();
                assertThat(holder.value()).as("what only the ring has").isEqualTo(value(2, 5));
                assertThat(nested.register(pin, Tree.REGISTERS - 1)).isEqualTo(Commit.MAX_WORD);
            }
            try (Pin pin = heap.shard(1).pin()) {
                assertHolds(forest.find(1, "grid").cursor(pin, Scan.ASCENDING), grid(2));
            }

            long usedBytes = heap.usedBytes();
            while (forest.collectGarbage(0)) {
                heap.tidy();
            }
            assertThat(heap.usedBytes()).isLessThan(usedBytes - 100_000);
            assertThat(Check.findings(forest)).isEmpty();
        }
    }

    private static void assertHolds(Cursor cursor, NavigableMap<byte[], byte[]> expected) {
        expected.forEach((key, value) -> {
            Entry entry = cursor.next();
            assertThat(entry.key()).isEqualTo(key);
            assertThat(Arrays.mismatch(entry.value(), value))
                    .as("where the value of %s differs", Arrays.toString(key))
                    .isEqualTo(-1);
        });
        assertThat(cursor.next()).isNull();
    }
}
