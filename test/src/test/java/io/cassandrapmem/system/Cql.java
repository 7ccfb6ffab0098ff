package io.cassandrapmem.system;

import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.config.DriverConfigLoader;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.loadbalancing.NodeDistance;
import java.net.InetSocketAddress;
import java.util.List;

/** CQL to one node. It connects on first use, and again after the node has restarted. */
public final class Cql {
    public static final int PORT = 9042;

    private final String address;
    private CqlSession session;

    Cql(String address) {
        this.address = address;
    }

    /** The present connection, which a restart of the node ends. */
    public synchronized CqlSession session() {
        if (session == null) {
            session = CqlSession.builder()
                    .addContactPoint(new InetSocketAddress(address, PORT))
                    .withNodeDistanceEvaluator((node, datacenter) ->
                            node.getEndPoint().resolve().equals(new InetSocketAddress(address, PORT))
                                    ? null
                                    : NodeDistance.IGNORED)
                    .withConfigLoader(DriverConfigLoader.fromClasspath("driver.conf"))
                    .build();
        }
        return session;
    }

    public ResultSet execute(String statement, Object... values) {
        return session().execute(SimpleStatement.newInstance(statement, values));
    }

    public List<Row> rows(String query, Object... values) {
        return execute(query, values).all();
    }

    public void createKeyspace(String name) {
        createKeyspace(name, 1);
    }

    public void createKeyspace(String name, int replicas) {
        execute("CREATE KEYSPACE " + name + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': "
                + replicas + "}");
    }

    synchronized void disconnect() {
        if (session != null) {
            session.close();
            session = null;
        }
    }
}
