package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Request;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The case with three replicas at QUORUM. The engine's table and the stock table are on the same nodes. */
record QuorumCase(Site site, Meter meter, Pace pace) {
    private static final int REPLICAS = 3;

    /** Cassandra's default timeouts, which apply to every measurement. */
    private static final Timeouts DEFAULT_TIMEOUTS = new Timeouts(5_000, 2_000);

    /**
     * The timeouts for filling the tables and for the first warm-up. Three cold nodes at full load on two cores can
     * exceed the default timeouts, on a stock table too.
     */
    private static final Timeouts COLD_TIMEOUTS = new Timeouts(10_000, 10_000);

    private record Timeouts(int readMillis, int writeMillis) {
        void setOn(Server server) {
            server.nodetool("settimeout", "read", Integer.toString(readMillis));
            server.nodetool("settimeout", "write", Integer.toString(writeMillis));
        }
    }

    void run() throws IOException {
        List<Server> servers = startCluster(node -> new String[0]);
        List<Contender> contenders = selected(
                new Contender(Contender.ENGINE, true, servers), new Contender(Contender.STOCK, false, servers));
        compare(contenders, List.of(Tables.MANY, Tables.FEW));
        Stress.compare(site.scripts, pace, meter, contenders);
    }

    /** Adds a table with a disk copy, which has a heap of its own on each node. */
    void runWithDiskCopy() throws IOException {
        List<Server> servers = startCluster(node -> new String[] {
            "--set",
            "memtable={configurations: {tiered: {class_name: io.cassandrapmem.PmemMemtable, parameters: {directory: '"
                    + site.onMediumPath("tiered-" + node) + "', size: 1GiB, disk_copy: true}}}}"
        });
        compare(
                selected(
                        new Contender(Contender.TIERED, true, "tiered", servers),
                        new Contender(Contender.ENGINE, true, servers),
                        new Contender(Contender.STOCK, false, servers)),
                List.of(Tables.MANY));
    }

    private void compare(List<Contender> contenders, List<Integer> inFlight) throws IOException {
        List<Server> servers = contenders.get(0).servers();
        try (Client client =
                new Client(servers.stream().map(server -> server.address).toList())) {
            servers.forEach(COLD_TIMEOUTS::setOn);
            Tables tables = new Tables(meter);
            for (Contender contender : contenders) {
                tables.add(contender, client, pace.smallPartitions(), Request.Level.QUORUM);
            }
            tables.warmUp();
            servers.forEach(DEFAULT_TIMEOUTS::setOn);
            for (Mix mix : Mix.values()) {
                for (int requests : inFlight) {
                    tables.compare(mix, requests);
                }
            }
        }
    }

    /** @param options gives further options for the node with each number */
    private List<Server> startCluster(IntFunction<String[]> options) throws IOException {
        List<Server> servers = new ArrayList<>();
        while (servers.size() < REPLICAS) {
            servers.add(site.engine(Stream.concat(
                            Stream.of("--seed", "127.0.0.1", "--set", "auto_bootstrap=false"),
                            Stream.of(options.apply(servers.size())))
                    .toArray(String[]::new)));
        }
        return servers;
    }

    private List<Contender> selected(Contender... all) {
        List<Contender> selected = Stream.of(all).filter(meter::isSelected).toList();
        if (selected.isEmpty()) {
            throw new IllegalStateException("its contenders are "
                    + Stream.of(all).map(one -> "'" + one.name() + "'").collect(Collectors.joining(", ")) + ".");
        }
        return selected;
    }
}
