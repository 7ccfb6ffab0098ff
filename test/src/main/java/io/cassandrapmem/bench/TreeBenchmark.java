package io.cassandrapmem.bench;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/**
 * Compares the tree of art-index with LLPL's {@code ConcurrentLongART}, on tmpfs, with a million random 16-byte keys
 * and 8-byte values. Both have 16 shards and pre-faulted pages, and flush cache lines as they would on persistent
 * memory. It takes about two minutes and 300 MiB of {@code /dev/shm}. From the root of the repository:
 *
 * <pre>
 * mvn -q -pl test -am test-compile dependency:build-classpath -Dmdep.outputFile=target/classpath
 * scripts/lib/fetch-pmdk
 * LD_LIBRARY_PATH=build/pmdk PMEM_IS_PMEM_FORCE=1 PMEMOBJ_CONF=prefault.at_create=1 \
 *     java -cp "test/target/classes:$(cat test/target/classpath)" org.openjdk.jmh.Main TreeBenchmark
 * </pre>
 *
 * The two PMDK variables speed up LLPL's transactions, and do not affect art-index. Add {@code -p parent=DIRECTORY} to
 * run on a DAX mount instead.
 */
@Fork(
        value = 1,
        jvmArgsAppend = {"-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch"})
@OutputTimeUnit(TimeUnit.NANOSECONDS)
public class TreeBenchmark {
    private static final int KEYS = 1_000_000;

    /** Fills an empty index, one durable put at a time. */
    @Benchmark
    @BenchmarkMode(Mode.SingleShotTime)
    @OperationsPerInvocation(KEYS)
    @Warmup(iterations = 2)
    @Measurement(iterations = 4)
    public void put(Empty empty) {
        empty.fill();
    }

    /** Finds a random key in a full index. */
    @Benchmark
    @BenchmarkMode(Mode.AverageTime)
    @Warmup(iterations = 3, time = 1)
    @Measurement(iterations = 8, time = 1)
    public void get(Full full) {
        int number = 1 + ThreadLocalRandom.current().nextInt(KEYS);
        if (full.index.get(key(number)) != number) {
            throw new IllegalStateException(full.tree + " has lost key " + number);
        }
    }

    /** Computes a key. A lookup in an array of keys would add a cache miss that neither tree causes. */
    private static byte[] key(int number) {
        return ByteBuffer.allocate(2 * Long.BYTES)
                .putLong(scramble(number))
                .putLong(scramble(-number))
                .array();
    }

    /** Mixes the bits of a number. The function is one-to-one, so no two keys are equal. */
    private static long scramble(long number) {
        long bits = number * 0x9E3779B97F4A7C15L;
        bits = (bits ^ bits >>> 30) * 0xBF58476D1CE4E5B9L;
        return bits ^ bits >>> 27;
    }

    /** The trees that are compared. */
    public enum Contender {
        ART_INDEX,
        LLPL
    }

    /** An index in a temporary directory. */
    @State(Scope.Benchmark)
    @SuppressWarnings("NullAway.Init") // Each subclass calls open() from its own @Setup method.
    public abstract static class Subject {
        @Param
        public Contender tree;

        @Param("/dev/shm")
        public String parent;

        Index index;
        private Path directory;

        final void open() throws IOException {
            directory = Files.createTempDirectory(Path.of(parent), "tree-benchmark");
            index = tree == Contender.LLPL ? new LlplIndex(directory) : new ArtIndex(directory);
        }

        final void fill() {
            for (int number = 1; number <= KEYS; number++) {
                index.put(key(number), number);
            }
        }

        final void delete() throws IOException {
            index.close();
            List<Path> deepestFirst;
            try (Stream<Path> paths = Files.walk(directory)) {
                deepestFirst = paths.sorted(Comparator.reverseOrder()).toList();
            }
            for (Path path : deepestFirst) {
                Files.delete(path);
            }
        }
    }

    /** An index that is created empty for each iteration. */
    public static class Empty extends Subject {
        @Setup(Level.Iteration)
        public void setUp() throws IOException {
            open();
        }

        @TearDown(Level.Iteration)
        public void tearDown() throws IOException {
            delete();
        }
    }

    /** An index that is filled once, before the first iteration. */
    public static class Full extends Subject {
        @Setup
        public void setUp() throws IOException {
            open();
            fill();
        }

        @TearDown
        public void tearDown() throws IOException {
            delete();
        }
    }
}
