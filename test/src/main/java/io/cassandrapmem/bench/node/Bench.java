package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;

/** The main class of {@code scripts/bench}, which has checked the arguments. */
public final class Bench {
    private Bench() {}

    /**
     * Runs the benchmark. The arguments are the project's root, "quick" or "full", a directory on disk, a directory on
     * the engine's medium, the JSON file to write, and the chart file to write.
     */
    public static void main(String[] arguments) {
        Pace pace = arguments[1].equals("quick") ? Pace.QUICK : Pace.FULL;
        Report report = new Report(System.err);
        try {
            Path disk = Path.of(arguments[2]);
            Path fast = Path.of(arguments[3]);
            try {
                new Suite(new Scripts(Path.of(arguments[0])), pace, report, disk, fast).run();
            } finally {

                System.out.print(report.tables());
                report.writeJson(Path.of(arguments[4]), settingOf(pace, disk, fast));
                Files.writeString(Path.of(arguments[5]), Chart.of(report.results()));
            }
        } catch (IOException | UncheckedIOException | IllegalStateException e) {
            System.err.println("error: " + e.getMessage());
            System.exit(1);
        }
    }

    private static Map<String, Object> settingOf(Pace pace, Path disk, Path fast) throws IOException {
        return new TreeMap<>(Map.of(
                "quick", pace.isQuick(),
                "partitions", pace.partitions(),
                "warmUpSeconds", pace.warmUp().toSeconds(),
                "cores", Runtime.getRuntime().availableProcessors(),
                "java", Runtime.version().toString(),
                "diskFileSystem", Files.getFileStore(disk).type(),
                "heapFileSystem", Files.getFileStore(fast).type()));
    }
}
