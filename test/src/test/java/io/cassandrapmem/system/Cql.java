package io.cassandrapmem.system;

import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.cql.ResultSet;
import com.datastax.oss.driver.api.core.cql.Row;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import com.datastax.oss.driver.api.core.loadbalancing.NodeDistance;
import com.datastax.oss.driver.internal.core.config.typesafe.DefaultDriverConfigLoader;
import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;

/**
 * A CQL client for one node. It connects on first use, and again after the node has restarted. Thread-safe: this
 * object's monitor guards the session, the list of derived clients, and changes of the address.
 */
public final class Cql {
    public static final int PORT = 9042;

    private String address;
    private final String role;
    private final String protocol;
    private final List<Cql> others = new ArrayList<>();
    private CqlSession session;

    Cql(String address) {
        this(address, "cassandra", "V5");
    }

    /** The client sends the role's name as its password, and only if the node requires authentication. */
    private Cql(String address, String role, String protocol) {
        this.address = address;
        this.role = role;
        this.protocol = protocol;
    }

    synchronized Cql as(String otherRole) {
        return other(otherRole, protocol);
    }

    /** Returns a client for the same node and role that uses version 4 of the protocol. */
    public synchronized Cql v4() {
        return other(role, "V4");
    }

    private Cql other(String otherRole, String otherProtocol) {
        return others.stream()
                .filter(other -> other.role.equals(otherRole) && other.protocol.equals(otherProtocol))
                .findAny()
                .orElseGet(() -> {
                    Cql made = new Cql(address, otherRole, otherProtocol);
                    others.add(made);
                    return made;
                });
    }

    /** Returns the current session, and connects first if necessary. The session is closed when the node is stopped. */
    public synchronized CqlSession session() {
        if (session == null) {
            session = CqlSession.builder()
                    .addContactPoint(new InetSocketAddress(address, PORT))
                    .withNodeDistanceEvaluator((node, datacenter) ->
                            node.getEndPoint().resolve().equals(new InetSocketAddress(address, PORT))
                                    ? null
                                    : NodeDistance.IGNORED)
                    .withAuthCredentials(role, role)
                    .withConfigLoader(new DefaultDriverConfigLoader(this::configuration))
                    .build();
        }
        return session;
    }

    private Config configuration() {
        return ConfigFactory.parseString("datastax-java-driver.advanced.protocol.version = " + protocol)
                .withFallback(ConfigFactory.load("driver.conf"))
                .getConfig("datastax-java-driver");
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

    synchronized void moveTo(String otherAddress) {
        disconnect();
        address = otherAddress;
    }

    synchronized void disconnect() {
        others.forEach(Cql::disconnect);
        if (session != null) {
            session.close();
            session = null;
        }
    }
}
