package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The main class of {@code scripts/bench}. The script passes its options as system properties that begin with
 * {@code bench.}, and has checked the files and directories among them.
 */
public final class Bench {
    private static final List<String> QUICK_CASES = List.of("quorum", "node");

    private final Pace pace = option("pace").equals("quick") ? Pace.QUICK : Pace.FULL;
    private final Selection selection = new Selection(option("workload"), option("contender"));
    private final Path disk = Path.of(option("disk"));
    private final Path medium = Path.of(option("medium"));
    private final Report report = new Report(System.err);
    private final @Nullable Profiler profiler =
            option("flame").isEmpty() ? null : new Profiler(Path.of(option("profiler")), Path.of(option("flame")));

    private interface Case {
        void run(Site site, Meter meter) throws IOException;
    }

    private Bench() {}

    public static void main(String[] arguments) {
        try {
            new Bench().run();
        } catch (IOException | UncheckedIOException | IllegalStateException e) {
            System.err.println("error: " + e.getMessage());
            System.exit(1);
        }
    }

    private static String option(String name) {
        return System.getProperty("bench." + name, "");
    }

    private Map<String, Case> selectedCases() {
        Map<String, Case> cases = new LinkedHashMap<>();
        cases.put("quorum", (site, meter) -> new QuorumCase(site, meter, pace).run());
        cases.put("node", (site, meter) -> new SingleNodeCases(site, meter, pace, report).node());
        cases.put("appends", (site, meter) -> new SingleNodeCases(site, meter, pace, report).appends());
        cases.put("synced", (site, meter) -> new SingleNodeCases(site, meter, pace, report).synced());
        cases.put("expiry", (site, meter) -> new SingleNodeCases(site, meter, pace, report).expiry());
        cases.put("growth", (site, meter) -> new SingleNodeCases(site, meter, pace, report).growth());
        cases.put("restart", (site, meter) -> new RestartCase(site, pace, report).run());
        Path documents = option("documents").isEmpty() ? null : Path.of(option("documents"));
        cases.put("density", (site, meter) -> new DensityCase(site, meter, pace, report, documents).run());
        cases.put("tiered", (site, meter) -> new TieredCases(site, meter, pace, report).whole());
        cases.put("tiered-quorum", (site, meter) -> new QuorumCase(site, meter, pace).runWithDiskCopy());
        cases.put("skewed", (site, meter) -> new TieredCases(site, meter, pace, report).skewed());
        cases.put("ranges", (site, meter) -> new SingleNodeCases(site, meter, pace, report).ranges());
        cases.put("placement", (site, meter) -> new SingleNodeCases(site, meter, pace, report).placement());
        List<String> names = Stream.of(option("case").split("[,\\s]+"))
                .filter(name -> !name.isEmpty())
                .toList();
        for (String name : names) {
            if (!cases.containsKey(name)) {
                throw new IllegalStateException(
                        "there is no case '" + name + "'. The cases are " + String.join(", ", cases.keySet()) + ".");
            }
        }
        if (!names.isEmpty()) {
            cases.keySet().retainAll(names);
        } else if (pace.isQuick()) {
            cases.keySet().retainAll(QUICK_CASES);
        }
        return cases;
    }

    /** Runs every selected case, also after a case has failed. Writes the results so far after each case. */
    private void run() throws IOException {
        Scripts scripts = new Scripts(Path.of(option("root")));
        boolean isComplete = true;
        for (Map.Entry<String, Case> selected : selectedCases().entrySet()) {
            String name = selected.getKey();
            try (Site site = new Site(scripts, disk.resolve(name), medium.resolve(name))) {
                isComplete &= succeeds(name, selected.getValue(), site);
            } catch (IOException | UncheckedIOException | IllegalStateException e) {
                report.warn("Cannot set up or clean up the case '" + name + "': " + e.getMessage());
                isComplete = false;
            }
            report.writeJson(Path.of(option("json")), setting());
            Files.writeString(Path.of(option("chart")), Chart.of(report.results()));
            if (!report.afterRestart().isEmpty()) {
                Path file = Path.of(option("chart").replaceFirst("(\\.svg)?$", "-restart.svg"));
                Files.writeString(file, RestartChart.of(report.afterRestart()));
            }
        }
        System.out.print(report.tables());
        if (!isComplete) {
            throw new IllegalStateException("some results are missing, because a case has failed.");
        }
        if (report.isEmpty()) {
            throw new IllegalStateException("no measurement has that --workload and --contender."
                    + " The tables in docs/benchmarks.md have the names.");
        }
    }

    /** Runs a case. If the case fails, copies its nodes' logs to the folder of the JSON file. */
    private boolean succeeds(String name, Case selected, Site site) throws IOException {
        try {
            selected.run(site, new Meter(name, pace, selection, report, profiler));
            return true;
        } catch (IOException | UncheckedIOException | IllegalStateException e) {
            report.warn("The case '" + name + "' has failed: " + e.getMessage());
            for (Path log : site.copyLogs(option("json").replaceFirst("(\\.json)?$", "-" + name))) {
                report.note("A node's log is in " + log + ".");
            }
            return false;
        }
    }

    private Map<String, Object> setting() throws IOException {
        return new TreeMap<>(Map.of(
                "quick", pace.isQuick(),
                "partitions", pace.partitions(),
                "warmUpSeconds", pace.longestWarmUp().toSeconds(),
                "spells", pace.spells(),
                "spellSeconds", pace.spell().toSeconds(),
                "cores", Runtime.getRuntime().availableProcessors(),
                "java", Runtime.version().toString(),
                "diskFileSystem", Files.getFileStore(disk).type(),
                "heapFileSystem", Files.getFileStore(medium).type()));
    }
}
