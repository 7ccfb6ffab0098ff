package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Workload;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** Measures workloads on running nodes, with the light client, and adds the results to a report. */
final class Meter {
    static final double P99_LIMIT_MILLIS = 20;
    private static final int USUAL_CLIENTS = 64;

    private final Pace pace;
    private final Report report;
    private final List<Server> servers;

    /** @param servers the client connects to the first server, and CPU time is summed over all servers */
    Meter(Pace pace, Report report, Server... servers) {
        this.pace = pace;
        this.report = report;
        this.servers = List.of(servers);
    }

    void warmUp(Workload workload, Duration duration) throws IOException {
        loadOf(workload).withClients(USUAL_CLIENTS, duration);
    }

    /**
     * Finds the number of clients that gives the highest throughput with p99 latency within the limit, and measures
     * with that number. If even one client exceeds the limit, the result is that of one client.
     */
    Result topRate(String contender, String name, Workload workload) throws IOException {
        Load load = loadOf(workload);
        load.withClients(USUAL_CLIENTS, pace.spell().dividedBy(3));
        int best = 1;
        int most = 1;
        double bestRate = 0;
        for (int clients = 2, misses = 0; clients <= Load.MAX_IN_FLIGHT && misses < 2; clients *= 2) {
            // Probes with few clients are shorter: they will not give the top rate, so only their latency matters.
            Load.Outcome probe = load.withClients(clients, pace.probe().dividedBy(clients < 16 ? 4 : 1));
            if (probe.millisAt(99) > P99_LIMIT_MILLIS) {
                misses++;
                continue;
            }
            misses = 0;
            most = clients;
            if (probe.perSecond() > bestRate) {
                bestRate = probe.perSecond();
                best = clients;
            }
        }
        Result result = measure(contender, name, best, load);
        while (result.p99Millis() > P99_LIMIT_MILLIS && best > 1) {
            best /= 2;
            most = best;
            result = measure(contender, name, best, load);
        }
        return report.add(result.withClients(most));
    }

    /** Measures latencies at a fixed request rate. */
    void atRate(String contender, String name, Workload workload, double perSecond) throws IOException {
        Duration before = cpuTime();
        report.add(resultOf(contender, name, 0, loadOf(workload).atRate(perSecond, pace.spell()), before));
    }

    private Result measure(String contender, String name, int clients, Load load) throws IOException {
        Duration before = cpuTime();
        return resultOf(contender, name, clients, load.withClients(clients, pace.spell()), before);
    }

    private Result resultOf(String contender, String name, int clients, Load.Outcome outcome, Duration cpuBefore)
            throws IOException {
        return new Result(
                contender,
                name,
                Result.LIGHT,
                clients,
                outcome.perSecond(),
                outcome.millisAt(50),
                outcome.millisAt(99),
                outcome.millisAt(99.9),
                cpuTime().minus(cpuBefore).toNanos() / 1e3 / outcome.operations());
    }

    private Load loadOf(Workload workload) throws IOException {
        return new Load(servers.get(0).connection(), workload);
    }

    private Duration cpuTime() throws IOException {
        Duration sum = Duration.ZERO;
        for (Server server : servers) {
            sum = sum.plus(server.cpuTime());
        }
        return sum;
    }
}
