package io.cassandrapmem.bench.node;

import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * An SVG bar chart of the light client's throughput on saturated nodes. Each case has its own scale. Not
 * thread-safe.
 */
final class Chart {
    /** The cases that the chart shows, and their titles. */
    private static final Map<String, String> SET_UPS = Map.of("quorum", "Three replicas, QUORUM", "node", "One node");

    private static final int WIDTH = 760;
    private static final int LABEL_WIDTH = 230;
    private static final int BAR_WIDTH = 450;
    private static final int LINE_HEIGHT = 22;

    private final StringBuilder shapes = new StringBuilder();
    private int y = LINE_HEIGHT;

    private Chart() {}

    static String of(List<Result> all) {
        List<Result> results = all.stream()
                .filter(result -> SET_UPS.containsKey(result.caseName()) && result.clients() == Tables.MANY)
                .toList();
        Chart chart = new Chart();
        for (List<Result> ofCase : Report.grouped(results, Result::caseName)) {
            double topRate =
                    ofCase.stream().mapToDouble(Result::perSecond).max().orElseThrow();
            for (List<Result> rivals : Report.grouped(ofCase, Result::workload)) {
                Result first = rivals.get(0);
                chart.heading(SET_UPS.get(first.caseName()) + ", " + first.workload() + ": operations per second");
                rivals.forEach(result -> chart.bar(result, topRate));
            }
        }
        return document(chart.y, chart.shapes);
    }

    static String document(int height, CharSequence shapes) {
        return format(
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13'>%n"
                        + "<rect width='100%%' height='100%%' fill='white'/>%n%s</svg>%n",
                WIDTH, height, shapes);
    }

    static String colourOf(String contender) {
        return contender.startsWith(Contender.ENGINE) ? "#1f6feb" : "#9aa4af";
    }

    private void heading(String text) {
        y += LINE_HEIGHT / 2;
        shapes.append(format("<text x='%d' y='%d' font-weight='bold'>%s</text>%n", LABEL_WIDTH, y, text));
        y += LINE_HEIGHT;
    }

    private void bar(Result result, double topRate) {
        long width = Math.round(BAR_WIDTH * result.perSecond() / topRate);
        String colour = colourOf(result.contender());
        shapes.append(format("<text x='%d' y='%d' text-anchor='end'>%s</text>", LABEL_WIDTH - 8, y, result.contender()))
                .append(format(
                        "<rect x='%d' y='%d' width='%d' height='16' fill='%s'/>", LABEL_WIDTH, y - 13, width, colour))
                .append(format("<text x='%d' y='%d'>%,.0f</text>%n", LABEL_WIDTH + width + 6, y, result.perSecond()));
        y += LINE_HEIGHT;
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
    static String format(String template, Object... values) {
        return String.format(Locale.ROOT, template, values);
    }
}
