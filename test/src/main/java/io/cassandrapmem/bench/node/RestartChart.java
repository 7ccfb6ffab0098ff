package io.cassandrapmem.bench.node;

import static io.cassandrapmem.bench.node.Chart.format;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** An SVG line chart of each contender's throughput in the seconds after a restart. */
final class RestartChart {
    private static final int LEFT = 80;
    private static final int TOP = 40;
    private static final int WIDTH = 520;
    private static final int HEIGHT = 240;
    private static final int RATE_STEP = 20_000;
    private static final int SECONDS_STEP = 5;

    private RestartChart() {}

    /** @param series the operations in each second, by contender; not empty */
    static String of(Map<String, List<Double>> series) {
        int seconds = series.values().iterator().next().size();
        double topRate = RATE_STEP
                * Math.ceil(series.values().stream()
                                .mapToDouble(Collections::max)
                                .max()
                                .orElseThrow()
                        / RATE_STEP);
        StringBuilder shapes = new StringBuilder(format(
                "<text x='%d' y='20' font-weight='bold'>Zipfian reads per second after SIGKILL and a restart</text>%n",
                LEFT));
        for (int rate = 0; rate <= topRate; rate += RATE_STEP) {
            double y = TOP + HEIGHT * (1 - rate / topRate);
            shapes.append(format("<path d='M%d %.0fh%d' stroke='#e1e4e8'/>", LEFT, y, WIDTH))
                    .append(format("<text x='%d' y='%.0f' text-anchor='end'>%,d</text>%n", LEFT - 8, y + 4, rate));
        }
        for (int second = 0; second <= seconds; second += SECONDS_STEP) {
            shapes.append(format(
                    "<text x='%d' y='%d' text-anchor='middle'>%d s</text>%n",
                    LEFT + WIDTH * second / seconds, TOP + HEIGHT + 20, second));
        }
        series.forEach((contender, rates) -> {
            String colour = Chart.colourOf(contender);
            String points = IntStream.range(0, seconds)
                    .mapToObj(second -> format(
                            "%d,%.0f",
                            LEFT + WIDTH * (second + 1) / seconds, TOP + HEIGHT * (1 - rates.get(second) / topRate)))
                    .collect(Collectors.joining(" "));
            double endY = TOP + HEIGHT * (1 - rates.get(seconds - 1) / topRate);
            shapes.append(format("<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>", points, colour))
                    .append(format("<text x='%d' y='%.0f'>%s</text>%n", LEFT + WIDTH + 8, endY + 4, contender));
        });
        return Chart.document(TOP + HEIGHT + 35, shapes);
    }
}
