package io.cassandrapmem.art.llpl;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests that need a second process: SIGKILL, the heap's lock, and a missing PMDK. */
class ProcessTest {
    private static final String JNI_LIBRARY = "com/intel/pmem/llpl/linux/amd64/libllpl.so";

    @Test
    void acknowledgedCommitsSurviveSigkillOnTmpfs(@TempDir(factory = Place.Tmpfs.class) Path directory)
            throws Exception {
        killRepeatedly(directory, Durability.PROCESS);
    }

    @ParameterizedTest
    @EnumSource
    void acknowledgedCommitsSurviveSigkillOnDisk(
            Durability durability, @TempDir(factory = Place.Disk.class) Path directory) throws Exception {
        killRepeatedly(directory, durability);
    }

    @Test
    void aHeapInUseIsRefused(@TempDir(factory = Place.Tmpfs.class) Path directory) throws Exception {
        Process child = ChildProcess.start(directory, Durability.PROCESS);
        try {
            assertThat(child.inputReader().readLine()).isEqualTo("1");
            assertThatThrownBy(() -> Place.open(directory, Place.options(Durability.PROCESS)))
                    .hasMessageContainingAll(directory.toString(), "in use by another process");
            assertThatThrownBy(() -> LlplMedium.openPrivately(new HeapPath(directory)))
                    .hasMessageContaining("in use by another process");
        } finally {
            child.destroyForcibly().waitFor();
        }
    }

    /**
     * PMDK may be installed, so the child gets an LLPL library that is patched to need a PMDK version that no system
     * has.
     */
    @Test
    void aMissingPmdkGetsOneMessageAndMakesNothing(@TempDir(factory = Place.Disk.class) Path directory)
            throws Exception {
        Path library = directory.resolve(JNI_LIBRARY);
        Files.createDirectories(library.getParent());
        Files.write(library, llplNeeding("libpmemobj.so.0"));
        Process child =
                ChildProcess.start(directory.resolve("heap"), Durability.POWER, "-Xbootclasspath/a:" + directory);
        try {
            BufferedReader output = child.inputReader();
            assertThat(output.readLine()).contains("Cannot load PMDK", "libpmemobj.so.0", "Install libpmemobj1");
            assertThat(output.readLine()).isNull();
            assertThat(directory.resolve("heap")).doesNotExist();
        } finally {
            child.destroyForcibly().waitFor();
        }
    }

    private static void killRepeatedly(Path directory, Durability durability) throws Exception {
        Random random = new Random(1);
        for (int kill = 0; kill < Soak.count(2, 35); kill++) {
            long acknowledged = countAndKill(directory, durability, 1 + random.nextInt(1500));
            LlplMedium.verifyPoolMetadata(new HeapPath(directory).segment(0));
            assertHolds(
                    Heap.inspect(LlplMedium.openPrivately(new HeapPath(directory)), finding -> {
                        throw finding;
                    }),
                    acknowledged);
            // Recover here after every second kill. After the other kills, the next child runs the recovery.
            if (kill % 2 == 1) {
                assertHolds(Place.open(directory, Place.options(durability)), acknowledged);
            }
        }
    }

    private static long countAndKill(Path directory, Durability durability, int commits) throws Exception {
        Process child = ChildProcess.start(directory, durability);
        try {
            long acknowledged = 0;
            BufferedReader output = child.inputReader();
            for (String line = output.readLine(); line != null; line = output.readLine()) {
                acknowledged = Long.parseLong(line);
                if (--commits == 0) {
                    // ProcessHandle.destroyForcibly leaves the pipe open, whereas Process.destroyForcibly closes it.
                    child.toHandle().destroyForcibly();
                }
            }
            assertThat(child.waitFor()).as("died of SIGKILL").isEqualTo(128 + 9);
            return acknowledged;
        } finally {
            child.destroyForcibly().waitFor();
        }
    }

    private static void assertHolds(Heap heap, long acknowledged) {
        try (heap;
                Pin pin = heap.shard(0).pin()) {
            Forest forest = new Forest(heap);
            Tree tree = forest.find(0, ChildProcess.TREE);
            long newest = tree.register(pin, 0);
            assertThat(newest).isBetween(acknowledged, acknowledged + 1);
            for (long count = newest; count > Math.max(0, newest - ChildProcess.KEYS); count--) {
                assertThat(tree.get(ChildProcess.key(count))).isEqualTo(ChildProcess.value(count));
            }
            assertThat(Check.findings(forest)).isEmpty();
        }
    }

    private static byte[] llplNeeding(String library) throws IOException {
        try (InputStream jni = ProcessTest.class.getResourceAsStream("/" + JNI_LIBRARY)) {
            return new String(jni.readAllBytes(), ISO_8859_1)
                    .replace("libpmemobj.so.1", library)
                    .getBytes(ISO_8859_1);
        }
    }
}
