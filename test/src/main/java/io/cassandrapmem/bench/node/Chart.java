package io.cassandrapmem.bench.node;

import java.util.Comparator;
import java.util.List;
import java.util.Locale;

/**
 * An SVG bar chart of the highest throughputs that the light client measured on the insanity workloads. Not
 * thread-safe.
 */
final class Chart {
    private static final int WIDTH = 760;
    private static final int LABEL_WIDTH = 230;
    private static final int BAR_WIDTH = 450;
    private static final int LINE_HEIGHT = 22;

    private final StringBuilder shapes = new StringBuilder();
    private int y = LINE_HEIGHT;

    private Chart() {}

    static String of(List<Result> all) {
        List<Result> results = all.stream()
                .filter(result -> result.client().equals(Result.LIGHT) && Suite.WORKLOADS.contains(result.workload()))
                .sorted(Comparator.comparingDouble(Result::perSecond).reversed())
                .toList();
        Chart chart = new Chart();
        for (String workload : Suite.WORKLOADS) {
            chart.heading(workload + ": operations per second at p99 under 20 ms");
            results.stream()
                    .filter(result -> result.workload().equals(workload))
                    .forEach(result -> chart.bar(result, results.get(0).perSecond()));
        }
        return format(
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13'>%n"
                        + "<rect width='100%%' height='100%%' fill='white'/>%n%s</svg>%n",
                WIDTH, chart.y, chart.shapes);
    }

    private void heading(String text) {
        y += LINE_HEIGHT / 2;
        shapes.append(format("<text x='%d' y='%d' font-weight='bold'>%s</text>%n", LABEL_WIDTH, y, text));
        y += LINE_HEIGHT;
    }

    private void bar(Result result, double topRate) {
        long width = Math.round(BAR_WIDTH * result.perSecond() / topRate);
        String colour = result.contender().startsWith("engine") ? "#1f6feb" : "#9aa4af";
        shapes.append(format("<text x='%d' y='%d' text-anchor='end'>%s</text>", LABEL_WIDTH - 8, y, result.contender()))
                .append(format(
                        "<rect x='%d' y='%d' width='%d' height='16' fill='%s'/>", LABEL_WIDTH, y - 13, width, colour))
                .append(format("<text x='%d' y='%d'>%,.0f</text>%n", LABEL_WIDTH + width + 6, y, result.perSecond()));
        y += LINE_HEIGHT;
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
    private static String format(String template, Object... values) {
        return String.format(Locale.ROOT, template, values);
    }
}
