package io.cassandrapmem.art.heap;

import static io.cassandrapmem.art.heap.StoredFormatTest.ballast;
import static io.cassandrapmem.art.heap.StoredFormatTest.fans;
import static io.cassandrapmem.art.heap.StoredFormatTest.grid;
import static io.cassandrapmem.art.heap.StoredFormatTest.options;
import static io.cassandrapmem.art.heap.StoredFormatTest.value;
import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.llpl.Place;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Subtree;
import io.cassandrapmem.art.tree.Tree;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Writes the newest fixture of {@link StoredFormatTest}. Runs only when named with {@code -Dtest}, and never overwrites
 * an existing fixture.
 */
class StoredFormatWriter {
    private static final Path FIXTURE = StoredFormatTest.fixture(2);

    private boolean droppingStores;

    @Test
    void write(@TempDir(factory = Place.Tmpfs.class) Path directory) {
        assertThat(FIXTURE).doesNotExist();
        HeapPath path = new HeapPath(directory);
        Heap.open(LlplMedium.open(path), options(HeapOptions.MIN_SIZE_BYTES)).close();
        try (Heap heap = Heap.open(LlplMedium.open(path), options(46 << 20))) {
            fill(new Forest(heap));
        }
        try (Heap heap = Heap.open(crashing(path), options(46 << 20))) {
            Forest forest = new Forest(heap);
            forest.tag("nested", StoredFormatTest.TAG + 1);
            Tree nested = forest.find(0, "nested");
            heap.shard(0)
                    .commit(
                            Priority.WRITE,
                            commit -> nested.put(
                                    commit,
                                    new byte[0],
                                    value(2, 5),
                                    nested.get(commit, new byte[0]).subtree(0),
                                    Subtree.EMPTY));
            droppingStores = false;
            heap.shard(1)
                    .commit(
                            Priority.WRITE,
                            commit -> grid(2).forEach((key, value) ->
                                    forest.find(1, "grid").put(commit, key, value)));
        }
        assertThat(FIXTURE).exists();
    }

    private static void fill(Forest forest) {
        forest.tag("fans", StoredFormatTest.TAG);
        forest.tag("nested", StoredFormatTest.TAG + 1);
        ballast().forEach(forest.open(0, "ballast", Priority.WRITE)::put);
        grid(1).forEach(forest.open(1, "grid", Priority.WRITE)::put);

        Tree fans = forest.open(0, "fans", Priority.WRITE);
        fans().forEach(fans::put);
        byte[] removed = {12, 12};
        fans.put(removed, removed);
        fans.remove(removed);

        Tree nested = forest.open(0, "nested", Priority.WRITE);
        nested.shard().commit(Priority.WRITE, commit -> {
            Subtree subtree = Subtree.EMPTY;
            for (Map.Entry<byte[], byte[]> entry : fans().entrySet()) {
                subtree = subtree.put(commit, entry.getKey(), entry.getValue());
            }
            nested.put(commit, new byte[0], value(1, 5), subtree, Subtree.EMPTY);
            nested.setRegister(commit, Tree.REGISTERS - 1, Commit.MAX_WORD);
        });

        for (String name : List.of("dropped", "dropped too")) {
            Tree garbage = forest.open(0, name, Priority.WRITE);
            fans().forEach(garbage::put);
            forest.drop(garbage);
        }
    }

    /**
     * Returns a medium that simulates a crash after two commits have written their records but applied none of their
     * words. The medium drops word stores once shard 0 stores its ring's mark, until the test resets the flag. When
     * shard 1 stores its ring's mark, the medium copies the segments into the fixture.
     */
    private Medium crashing(HeapPath path) {
        Medium medium = LlplMedium.open(path);
        return (Medium) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {Medium.class}, (proxy, method, arguments) -> {
                    if (method.getName().equals("putLong")) {
                        droppingStores |= arguments[0].equals(Layout.ringMark(0));
                        if (arguments[0].equals(Layout.ringMark(1))) {
                            copy(path);
                        }
                        if (droppingStores) {
                            return null;
                        }
                    }
                    return method.invoke(medium, arguments);
                });
    }

    private static void copy(HeapPath path) throws IOException {
        try (FileSystem zip = FileSystems.newFileSystem(FIXTURE, Map.of("create", true))) {
            for (Path segment : path.segments()) {
                Files.copy(segment, zip.getPath(segment.getFileName().toString()));
            }
        }
    }
}
