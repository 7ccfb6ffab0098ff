package io.cassandrapmem.tool;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.common.primitives.Longs;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.Pmdk;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * {@code doctor --test}: tries a scratch heap in a directory, and prints what a bug report needs. A kill shows that
 * recovery works on this medium. Only a power cut could show that the hardware keeps what was flushed.
 */
final class HeapTrial {
    private static final int KILLS = 3;
    private static final long WRITING_MILLIS = 500;
    private static final long TIMING_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int MOST_TIMINGS = 1 << 18;
    private static final int TIMED_VALUE_BYTES = 256;

    private final HeapPath path;
    private final Console console;

    private HeapTrial(HeapPath path, Console console) {
        this.path = path;
        this.console = console;
    }

    /** Works in a new folder, which it deletes at the end, so a heap that the directory holds is not touched. */
    static void run(HeapPath place, Console console) throws IOException {
        if (place.isDevice()) {
            throw new Refusal("--test needs a directory, because a scratch heap would take all of " + place
                    + ". Test an fsdax namespace of the same region.");
        }
        Pmdk.problem().ifPresent(problem -> {
            throw new Refusal(problem);
        });
        Path scratch = Files.createTempDirectory(place.nearestExisting(), "pmem-test");
        try {
            new HeapTrial(new HeapPath(scratch), console).run();
        } finally {
            MoreFiles.deleteRecursively(scratch, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }

    private void run() throws IOException {
        console.print("\nTest of a scratch heap in " + path + ":\n");
        console.print("Host       Linux " + System.getProperty("os.version") + ", Java " + Runtime.version() + ", "
                + Runtime.getRuntime().availableProcessors() + " cores of " + cpuFact("model name"));
        long acknowledged = -1;
        for (int kill = 1; kill <= KILLS; kill++) {
            acknowledged = writeUntilKilled(acknowledged + 1);
            long startNanos = System.nanoTime();
            try (Heap heap = TrialWriter.open(path)) {
                long openMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos);
                requireWhole(new Forest(heap), acknowledged);
                console.print(String.format(
                        Locale.ROOT,
                        "Kill %d     recovered in %d ms; sound, and nothing of %,d acknowledged writes is lost",
                        kill,
                        openMillis,
                        acknowledged + 1));
            }
        }
        try (Heap heap = TrialWriter.open(path)) {
            console.print("DAX        "
                    + (heap.kind() == MediumKind.DAX
                            ? "yes: every segment is mapped with MAP_SYNC"
                            : "no: the medium is " + heap.kind()));
            console.print("Flushes    " + flushesOf(heap.kind()));
            measure(TrialWriter.treeOf(new Forest(heap)));
        }
        console.print("\nThe test has passed. It has not cut the power.");
    }

    /** Returns the number of the last write that the writer has reported. */
    private long writeUntilKilled(long firstWrite) throws IOException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), TrialWriter.class.getName()));
        command.addAll(List.of(path.toString(), Long.toString(firstWrite)));
        Process writer = new ProcessBuilder(command).redirectErrorStream(true).start();
        List<String> complaints = new ArrayList<>();
        long last = firstWrite - 1;
        boolean isKilled = false;
        try (BufferedReader lines =
                new BufferedReader(new InputStreamReader(writer.getInputStream(), StandardCharsets.UTF_8))) {
            long killAtNanos = 0;
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                if (!line.equals(Long.toString(last + 1))) {
                    complaints.add(line);
                } else if (++last == firstWrite) {
                    killAtNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(WRITING_MILLIS);
                } else if (!isKilled && System.nanoTime() - killAtNanos > 0) {
                    // Unlike the Process, its handle leaves the pipe open, which still has lines to read.
                    isKilled = writer.toHandle().destroyForcibly();
                }
            }
        } finally {
            writer.destroyForcibly().onExit().join();
        }
        if (!isKilled) {
            throw failure("the writer ended by itself, with status " + writer.exitValue() + ":\n"
                    + String.join("\n", complaints));
        }
        return last;
    }

    /** The write after the last acknowledged one may be present too. */
    static void requireWhole(Forest forest, long acknowledged) {
        List<String> findings = Check.findings(forest);
        if (!findings.isEmpty()) {
            throw failure("the heap is damaged after a kill. " + findings.get(0));
        }
        Tree tree = TrialWriter.treeOf(forest);
        for (long write = Math.max(0, acknowledged + 1 - TrialWriter.KEYS); write <= acknowledged; write++) {
            byte[] found = tree.get(TrialWriter.keyOf(write));
            boolean mayBeReplaced = write + TrialWriter.KEYS == acknowledged + 1;
            if (!Arrays.equals(found, TrialWriter.valueOf(write))
                    && !(mayBeReplaced && Arrays.equals(found, TrialWriter.valueOf(acknowledged + 1)))) {
                throw failure("the acknowledged write " + write + " is lost after a kill.");
            }
        }
    }

    private static Refusal failure(String finding) {
        return new Refusal("the test has FAILED, so keep no data here: " + finding);
    }

    private static String flushesOf(MediumKind medium) throws IOException {
        if (medium == MediumKind.FILE) {
            return "none: each commit waits for a sync of the heap's log";
        }
        List<String> flags = List.of(cpuFact("flags").split(" "));
        return Pmdk.needsFlushes()
                ? "cache lines are flushed; the CPU has "
                        + Stream.of("clwb", "clflushopt", "clflush")
                                .filter(flags::contains)
                                .collect(Collectors.joining(", "))
                : "none: the platform saves the CPU's caches at a power loss (eADR)";
    }

    private static String cpuFact(String name) throws IOException {
        try (Stream<String> lines = Files.lines(Path.of("/proc/cpuinfo"))) {
            return lines.filter(line -> line.startsWith(name))
                    .map(line -> line.substring(line.indexOf(':') + 1).strip())
                    .findFirst()
                    .orElse("");
        }
    }

    private void measure(Tree tree) {
        byte[] value = new byte[TIMED_VALUE_BYTES];
        console.print("Write      " + latencyOf(key -> tree.put(Longs.toByteArray(key), value)) + ", durable, "
                + TIMED_VALUE_BYTES + " bytes, one thread");
        console.print(
                "Read       " + latencyOf(key -> tree.get(Longs.toByteArray(key))) + ", mostly from the CPU's caches");
    }

    /** The first of the two rounds is a warm-up. */
    private static String latencyOf(LongConsumer operation) {
        time(operation);
        long[] nanos = time(operation);
        return String.format(
                Locale.ROOT,
                "%.1f us at the median, %.1f us at p99",
                (double) nanos[nanos.length / 2] / 1e3,
                (double) nanos[nanos.length * 99 / 100] / 1e3);
    }

    private static long[] time(LongConsumer operation) {
        LongStream.Builder nanos = LongStream.builder();
        long endNanos = System.nanoTime() + TIMING_NANOS;
        for (int done = 0; done == 0 || (done < MOST_TIMINGS && System.nanoTime() - endNanos < 0); done++) {
            long key = ThreadLocalRandom.current().nextInt(TrialWriter.KEYS);
            long startNanos = System.nanoTime();
            operation.accept(key);
            nanos.add(System.nanoTime() - startNanos);
        }
        return nanos.build().sorted().toArray();
    }
}
