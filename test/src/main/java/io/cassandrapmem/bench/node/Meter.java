package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;

/**
 * Compares contenders within one case. The contenders take turns, so that a change in the machine's speed affects all
 * of them. After each spell the meter waits until the nodes are idle, so that no contender pays for another's flushes.
 */
final class Meter {
    private static final Duration WARM_UP_SPELL = Duration.ofSeconds(3);
    /** The compilers count as idle when they take less than this share of the nodes' CPU time. */
    private static final double IDLE_COMPILER_SHARE = 0.02;
    /** A node counts as idle when it takes less than this share of a core. */
    private static final double IDLE_CORE_SHARE = 0.1;

    private static final Duration IDLE_WINDOW = Duration.ofMillis(200);
    private static final Duration LONGEST_WAIT_FOR_IDLE = Duration.ofMinutes(2);

    private final String caseName;
    private final Pace pace;
    private final Selection selection;
    private final Report report;
    private final @Nullable Profiler profiler;
    private Duration warmUpLeft;

    /** Makes the driver of a contender. */
    interface Drivers {
        Driver of(Contender contender) throws IOException;
    }

    private record Spell(Driver.Timing timing, double cpuMicros, double allocatedBytes, double shortPathShare) {}

    Meter(String caseName, Pace pace, Selection selection, Report report, @Nullable Profiler profiler) {
        this.caseName = caseName;
        this.pace = pace;
        this.selection = selection;
        this.report = report;
        this.profiler = profiler;
        this.warmUpLeft = pace.longestWarmUp();
    }

    boolean isSelected(Contender contender) {
        return selection.hasContender(contender.name());
    }

    boolean isSelected(String workload) {
        return selection.hasWorkload(workload);
    }

    /** Returns whether the user has asked for exactly this workload. */
    boolean isNamed(String workload) {
        return selection.workload().equals(workload);
    }

    /** Runs the contenders in turn until their nodes have no more code to compile. */
    void warmUp(List<Contender> contenders, Drivers drivers) throws IOException {
        warmUp(selected(contenders, drivers));
    }

    /**
     * Warms the contenders up, measures them, and reports a result for each. Does nothing unless the user has selected
     * the workload.
     *
     * @param clients the requests that the drivers keep in flight, or 0 if they send at a fixed rate
     */
    List<Result> compare(String workload, String client, int clients, List<Contender> contenders, Drivers drivers)
            throws IOException {
        if (!selection.hasWorkload(workload)) {
            return List.of();
        }
        Map<Contender, Driver> entrants = selected(contenders, drivers);
        warmUp(entrants);
        Map<Contender, List<Spell>> spells = new LinkedHashMap<>();
        for (int round = 0; round < pace.spells(); round++) {
            for (Map.Entry<Contender, Driver> entrant : entrants.entrySet()) {
                spells.computeIfAbsent(entrant.getKey(), contender -> new ArrayList<>())
                        .add(measure(entrant.getKey(), entrant.getValue()));
            }
        }
        List<Result> results = new ArrayList<>();
        spells.forEach((contender, measured) ->
                results.add(report.add(summarise(contender, workload, client, clients, measured))));
        if (profiler != null) {
            for (Map.Entry<Contender, Driver> entrant : entrants.entrySet()) {
                String title = String.join(
                        " ",
                        caseName,
                        workload,
                        client,
                        "" + clients,
                        entrant.getKey().name());
                profiler.record(title, entrant.getKey().servers().get(0), entrant.getValue(), pace.spell());
            }
        }
        return results;
    }

    private Map<Contender, Driver> selected(List<Contender> contenders, Drivers drivers) throws IOException {
        Map<Contender, Driver> entrants = new LinkedHashMap<>();
        for (Contender contender : contenders) {
            if (isSelected(contender)) {
                entrants.put(contender, drivers.of(contender));
            }
        }
        return entrants;
    }

    private void warmUp(Map<Contender, Driver> entrants) throws IOException {
        double compilerShare;
        do {
            long startNanos = System.nanoTime();
            compilerShare = 0;
            for (Map.Entry<Contender, Driver> entrant : entrants.entrySet()) {
                compilerShare = Math.max(compilerShare, compilerShareOfSpell(entrant.getKey(), entrant.getValue()));
            }
            warmUpLeft = warmUpLeft.minusNanos(System.nanoTime() - startNanos);
        } while (compilerShare > IDLE_COMPILER_SHARE && !warmUpLeft.isNegative());
        if (compilerShare > IDLE_COMPILER_SHARE) {
            report.warn(String.format(
                    Locale.ROOT,
                    "A warm-up of the case '%s' ran out of time while the compilers took %.0f%% of the CPU time.",
                    caseName,
                    100 * compilerShare));
        }
    }

    private static double compilerShareOfSpell(Contender contender, Driver driver) throws IOException {
        driver.prepare();
        long cpuNanos = contender.sum(Server::cpuNanos);
        long compilerNanos = contender.sum(Server::compilerNanos);
        driver.run(WARM_UP_SPELL);
        awaitIdle(contender);
        return (double) (contender.sum(Server::compilerNanos) - compilerNanos)
                / (double) (contender.sum(Server::cpuNanos) - cpuNanos);
    }

    private Spell measure(Contender contender, Driver driver) throws IOException {
        driver.prepare();
        long hits = contender.tableFigure("short_path_hits");
        long allocatedBytes = contender.sum(Server::allocatedBytes);
        long cpuNanos = contender.sum(Server::cpuNanos);
        Driver.Timing timing = driver.run(pace.spell());
        awaitIdle(contender);
        double operations = (double) timing.operations();
        return new Spell(
                timing,
                (double) (contender.sum(Server::cpuNanos) - cpuNanos) / 1e3 / operations,
                (double) (contender.sum(Server::allocatedBytes) - allocatedBytes) / operations,
                (double) (contender.tableFigure("short_path_hits") - hits) / operations);
    }

    private static void awaitIdle(Contender contender) throws IOException {
        long deadlineNanos = System.nanoTime() + LONGEST_WAIT_FOR_IDLE.toNanos();
        double idleNanos = IDLE_CORE_SHARE
                * (double) IDLE_WINDOW.toNanos()
                * contender.servers().size();
        while (System.nanoTime() - deadlineNanos < 0) {
            long cpuNanos = contender.sum(Server::cpuNanos);
            LockSupport.parkNanos(IDLE_WINDOW.toNanos());
            if ((double) (contender.sum(Server::cpuNanos) - cpuNanos) <= idleNanos) {
                return;
            }
        }
        throw new IllegalStateException("The nodes of '" + contender.name() + "' stay busy without requests.");
    }

    private Result summarise(Contender contender, String workload, String client, int clients, List<Spell> spells) {
        double[] rates = sorted(spells, spell -> spell.timing.perSecond());
        return new Result(
                caseName,
                contender.name(),
                workload,
                client,
                clients,
                rates[rates.length / 2],
                rates[0],
                rates[rates.length - 1],
                median(spells, spell -> spell.timing.p50Millis()),
                median(spells, spell -> spell.timing.p99Millis()),
                median(spells, spell -> spell.timing.p999Millis()),
                median(spells, Spell::cpuMicros),
                median(spells, Spell::allocatedBytes),
                contender.isEngine() ? Double.valueOf(median(spells, Spell::shortPathShare)) : null);
    }

    static <T> double median(List<T> spells, ToDoubleFunction<T> figure) {
        return sorted(spells, figure)[spells.size() / 2];
    }

    private static <T> double[] sorted(List<T> spells, ToDoubleFunction<T> figure) {
        DoubleStream figures = spells.stream().mapToDouble(figure);
        return figures.sorted().toArray();
    }
}
