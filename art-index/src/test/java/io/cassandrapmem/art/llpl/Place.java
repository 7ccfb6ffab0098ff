package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.extension.AnnotatedElementContext;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.io.TempDirFactory;

/** Creates temporary directories on a known kind of medium. The default temporary directory can be on any kind. */
public final class Place {
    private Place() {}

    public static final class Tmpfs implements TempDirFactory {
        @Override
        public Path createTempDirectory(AnnotatedElementContext element, ExtensionContext test) throws IOException {
            return Files.createTempDirectory(Path.of("/dev/shm"), "art-index");
        }
    }

    public static final class Disk implements TempDirFactory {
        @Override
        public Path createTempDirectory(AnnotatedElementContext element, ExtensionContext test) throws IOException {
            return Files.createTempDirectory(Files.createDirectories(Path.of("target")), "heap")
                    .toAbsolutePath();
        }
    }

    /** Returns the options for a heap of the minimum size. */
    static HeapOptions options(Durability durability) {
        return new HeapOptions(HeapOptions.MIN_SIZE_BYTES).durability(durability);
    }

    static Heap open(Path directory, HeapOptions options) {
        return Heap.open(LlplMedium.open(new HeapPath(directory)), options);
    }
}
