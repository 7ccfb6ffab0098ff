package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Client;
import io.cassandrapmem.bench.client.Load;
import io.cassandrapmem.bench.client.Request;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** An insanity table for each contender of a case, and the light client's comparisons on those tables. */
final class Tables {
    /** The requests in flight that saturate the nodes. */
    static final int MANY = 256;
    /** So few requests in flight that each system call and each wake-up serves only a few of them. */
    static final int FEW = 16;

    private final Meter meter;
    private final Map<Contender, Insanity> tables = new LinkedHashMap<>();

    Tables(Meter meter) {
        this.meter = meter;
    }

    /** Creates and fills a table on a contender's only node. */
    Contender add(String name, boolean isEngine, Server server, int partitions) throws IOException {
        return add(new Contender(name, isEngine, List.of(server)), server.client(), partitions, Request.Level.ONE);
    }

    /** Creates and fills a table of which each of the contender's nodes is a replica. */
    Contender add(Contender contender, Client client, int partitions, Request.Level level) throws IOException {
        Site.createKeyspace(client, Site.KEYSPACE, contender.servers().size());
        Insanity table = new Insanity(client, Site.KEYSPACE + "." + contender.memtable(), partitions, level);
        table.create(contender.tableOptions());
        table.populate();
        tables.put(contender, table);
        return contender;
    }

    List<Contender> contenders() {
        return new ArrayList<>(tables.keySet());
    }

    Insanity of(Contender contender) {
        return Objects.requireNonNull(tables.get(contender));
    }

    Load load(Contender contender, int updatePercent) throws IOException {
        return of(contender).load(of(contender).mix(updatePercent));
    }

    /**
     * Warms the nodes up on reads and updates together, so that the compilers optimise for both, and then compacts the
     * stock tables.
     */
    void warmUp() throws IOException {
        meter.warmUp(contenders(), contender -> Driver.closedLoop(load(contender, 50), MANY));
        contenders().forEach(contender -> contender.compact(Site.KEYSPACE));
    }

    List<Result> compare(Mix mix, int inFlight) throws IOException {
        return meter.compare(
                mix.label,
                Result.LIGHT,
                inFlight,
                contenders(),
                contender -> Driver.closedLoop(load(contender, mix.updatePercent), inFlight));
    }
}
