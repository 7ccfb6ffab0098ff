package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Request;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The case with three replicas at QUORUM. The engine's table and the stock table are on the same nodes. */
record QuorumCase(Site site, Meter meter, Pace pace) {
    private static final int REPLICAS = 3;

    void run() throws IOException {
        List<Contender> contenders = startCluster();
        try (Client client = new Client(contenders.get(0).servers().stream()
                .map(server -> server.address)
                .toList())) {
            Tables tables = new Tables(meter);
            for (Contender contender : contenders) {
                tables.add(contender, client, pace.smallPartitions(), Request.Level.QUORUM);
            }
            tables.warmUp();
            for (Mix mix : Mix.values()) {
                tables.compare(mix, Tables.MANY);
                tables.compare(mix, Tables.FEW);
            }
        }
        Stress.compare(site.scripts, pace, meter, contenders);
    }

    private List<Contender> startCluster() throws IOException {
        List<Server> servers = new ArrayList<>();
        while (servers.size() < REPLICAS) {
            servers.add(site.engine("--seed", "127.0.0.1", "--set", "auto_bootstrap=false"));
        }
        List<Contender> selected = Stream.of(
                        new Contender(Contender.ENGINE, true, servers), new Contender(Contender.STOCK, false, servers))
                .filter(meter::isSelected)
                .toList();
        if (selected.isEmpty()) {
            throw new IllegalStateException(
                    "its contenders are '" + Contender.ENGINE + "' and '" + Contender.STOCK + "'.");
        }
        return selected;
    }
}
