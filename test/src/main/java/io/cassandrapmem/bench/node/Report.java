package io.cassandrapmem.bench.node;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** Collects the results of a run, and prints each result when it is added. Not thread-safe. */
final class Report {

    private final List<Result> results = new ArrayList<>();
    private final List<Figure> figures = new ArrayList<>();
    private final PrintStream progress;

    record Figure(String contender, String name, double value) {}

    Report(PrintStream progress) {
        this.progress = progress;
    }

    Result add(Result result) {
        results.add(result);
        progress.printf(
                Locale.ROOT,
                "%s, %s, %s client: %,.0f op/s%n",
                result.contender(),
                result.workload(),
                result.client(),
                result.perSecond());
        return result;
    }

    void add(String contender, String name, double value) {
        figures.add(new Figure(contender, name, value));
        progress.printf(Locale.ROOT, "%s, %s: %,.1f%n", contender, name, value);
    }

    void fail(Exception cause) {
        progress.println("A part of the run has failed: " + cause.getMessage());
    }

    List<Result> results() {
        return results;
    }

    /** Returns all results as Markdown tables. */
    String tables() {
        StringBuilder text = new StringBuilder();
        for (String client : List.of(Result.LIGHT, Result.STRESS)) {
            text.append("| Workload, ")
                    .append(client)
                    .append(
                            " client | Contender | op/s | x cached stock | Clients | p50 ms | p99 ms | p99.9 ms | Server CPU, us/op |\n")
                    .append("|---|---|--:|--:|--:|--:|--:|--:|--:|\n");
            Map<String, List<Result>> byWorkload = results.stream()
                    .filter(result -> result.client().equals(client))
                    .collect(Collectors.groupingBy(Result::workload, LinkedHashMap::new, Collectors.toList()));
            byWorkload.values().forEach(rivals -> rivals.forEach(result -> text.append(rowOf(result, rivals))));
            text.append('\n');
        }
        text.append("| Figure | Contender | Value |\n|---|---|--:|\n");
        figures.stream()
                .sorted(Comparator.comparing(Figure::name))
                .forEach(figure -> text.append(String.format(
                        Locale.ROOT, "| %s | %s | %,.1f |%n", figure.name, figure.contender, figure.value)));
        return text.toString();
    }

    void writeJson(Path file, Map<String, Object> setting) throws IOException {
        Map<String, Object> all = new LinkedHashMap<>(setting);
        all.put("results", results);
        all.put("figures", figures);
        new ObjectMapper().writerWithDefaultPrettyPrinter().writeValue(file.toFile(), all);
    }

    private static String rowOf(Result result, List<Result> rivals) {
        String ratio = rivals.stream()
                .filter(rival -> rival.contender().equals(Suite.STOCK))
                .map(stock -> String.format(Locale.ROOT, "%.2f", result.perSecond() / stock.perSecond()))
                .findAny()
                .orElse("");
        return String.format(
                Locale.ROOT,
                "| %s | %s | %,.0f | %s | %s | %.2f | %.1f | %.1f | %.1f |%n",
                result.workload(),
                result.contender(),
                result.perSecond(),
                ratio,
                result.clients() == 0 ? "" : result.clients(),
                result.p50Millis(),
                result.p99Millis(),
                result.p999Millis(),
                result.serverCpuMicros());
    }
}
