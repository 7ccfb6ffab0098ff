package io.cassandrapmem.bench.node;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Collects the results of a run, and prints each result when it is added. Not thread-safe. */
final class Report {
    private static final String COLUMNS = "| In flight | Contender | op/s | Range | Ratio | p50 ms | p99 ms | p99.9 ms"
            + " | CPU, us/op | Allocated, KB/op | Short path |\n|---|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n";

    private final List<Result> results = new ArrayList<>();
    private final List<Figure> figures = new ArrayList<>();
    private final List<String> warnings = new ArrayList<>();
    private final Map<String, List<Double>> afterRestart = new LinkedHashMap<>();
    private final PrintStream progress;

    record Figure(String contender, String name, double value) {}

    Report(PrintStream progress) {
        this.progress = progress;
    }

    Result add(Result result) {
        results.add(result);
        progress.printf(
                Locale.ROOT,
                "%s, %s, %d in flight, %s: %,.0f op/s, %.1f us of CPU each%n",
                result.caseName(),
                result.workload(),
                result.clients(),
                result.contender(),
                result.perSecond(),
                result.serverCpuMicros());
        return result;
    }

    void add(String contender, String name, double value) {
        figures.add(new Figure(contender, name, value));
        progress.printf(Locale.ROOT, "%s, %s: %,.1f%n", contender, name, value);
    }

    /** Adds a contender's operations in each second after a restart. */
    void addAfterRestart(String contender, List<Double> perSecond) {
        afterRestart.put(contender, perSecond);
    }

    Map<String, List<Double>> afterRestart() {
        return afterRestart;
    }

    /** Prints progress that is no result. */
    void note(String text) {
        progress.println(text);
    }

    void warn(String problem) {
        warnings.add(problem);
        progress.println(problem);
    }

    boolean isEmpty() {
        return results.isEmpty() && figures.isEmpty();
    }

    List<Result> results() {
        return results;
    }

    /**
     * Returns a Markdown table for each case, and one for the other figures. A ratio compares a contender's rate with
     * that of the last contender in the same comparison.
     */
    String tables() {
        StringBuilder text = new StringBuilder();
        grouped(results, Result::caseName).forEach(ofCase -> {
            text.append("| Workload of `")
                    .append(ofCase.get(0).caseName())
                    .append("` ")
                    .append(COLUMNS);
            grouped(ofCase, result -> result.workload() + result.clients())
                    .forEach(rivals -> rivals.forEach(result -> text.append(rowOf(result, rivals))));
            text.append('\n');
        });
        text.append("| Figure | Contender | Value |\n|---|---|--:|\n");
        figures.stream()
                .sorted(Comparator.comparing(Figure::name))
                .forEach(figure -> text.append(String.format(
                        Locale.ROOT, "| %s | %s | %,.1f |%n", figure.name, figure.contender, figure.value)));
        warnings.forEach(warning -> text.append('\n').append(warning).append('\n'));
        return text.toString();
    }

    /** Groups results by a key, in the order of their first appearance. */
    static Collection<List<Result>> grouped(List<Result> results, Function<Result, String> key) {
        return results.stream()
                .collect(Collectors.groupingBy(key, LinkedHashMap::new, Collectors.toList()))
                .values();
    }

    void writeJson(Path file, Map<String, Object> setting) throws IOException {
        Map<String, Object> all = new LinkedHashMap<>(setting);
        all.put("results", results);
        all.put("figures", figures);
        all.put("afterRestart", afterRestart);
        all.put("warnings", warnings);
        new ObjectMapper().writerWithDefaultPrettyPrinter().writeValue(file.toFile(), all);
    }

    private static String rowOf(Result result, List<Result> rivals) {
        double ratio = result.perSecond() / rivals.get(rivals.size() - 1).perSecond();
        Double share = result.shortPathShare();
        return String.format(
                Locale.ROOT,
                "| %s | %s | %s | %,.0f | %,.0f to %,.0f | %s | %.2f | %.1f | %.1f | %.1f | %.1f | %s |%n",
                result.workload(),
                result.clients() == 0 ? "" : result.clients(),
                result.contender(),
                result.perSecond(),
                result.lowestPerSecond(),
                result.highestPerSecond(),
                rivals.size() == 1 ? "" : String.format(Locale.ROOT, "%.2f", ratio),
                result.p50Millis(),
                result.p99Millis(),
                result.p999Millis(),
                result.serverCpuMicros(),
                result.allocatedBytes() / 1e3,
                share == null ? "" : String.format(Locale.ROOT, "%.1f%%", 100 * share));
    }
}
