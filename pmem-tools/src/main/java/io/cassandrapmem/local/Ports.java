package io.cassandrapmem.local;

import com.google.common.net.InetAddresses;
import com.google.common.primitives.Ints;
import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The ports that a node listens on. */
final class Ports {
    /** Cassandra binds local JMX to this address whatever the node's own address is, so each node needs a JMX port of its own. */
    static final String JMX_ADDRESS = "127.0.0.1";

    static final String JMX_OPTION = "-Dcassandra.jmx.local.port";

    private static final String CQL_SETTING = "native_transport_port";
    private static final String STORAGE_SETTING = "storage_port";
    private static final int FIRST_JMX_PORT = 7199;
    /** Keeps JMX ports below the kernel's range of ephemeral ports. */
    private static final int JMX_PORT_COUNT = 20_000;
    /** A node that was killed a moment ago holds its ports until the kernel has unmapped its memory. */
    private static final Duration RELEASE_TIMEOUT = Duration.ofSeconds(2);

    private final String address;
    private final int cql;
    private final int storage;
    private final int jmx;

    Ports(NodeOptions options) {
        address = options.address();
        cql = port(CQL_SETTING, options.settings().get(CQL_SETTING), 9042);
        storage = port(STORAGE_SETTING, options.settings().get(STORAGE_SETTING), 7000);
        int host = Ints.fromByteArray(InetAddresses.forString(address).getAddress()) & 0xFF_FFFF;
        String jmxOption = options.jvmOptions().get(JMX_OPTION);
        jmx = port(
                JMX_OPTION,
                jmxOption == null ? null : jmxOption.substring(jmxOption.indexOf('=') + 1),
                FIRST_JMX_PORT + (host - 1) % JMX_PORT_COUNT);
    }

    int cql() {
        return cql;
    }

    int jmx() {
        return jmx;
    }

    void requireFree() throws IOException {
        requireFree("CQL", address, cql, "--set " + CQL_SETTING);
        requireFree("storage", address, storage, "--set " + STORAGE_SETTING);
        requireFree("JMX", JMX_ADDRESS, jmx, "--jvm " + JMX_OPTION);
    }

    @Override
    public String toString() {
        return "CQL on " + address + ":" + cql + ", JMX on " + JMX_ADDRESS + ":" + jmx;
    }

    private static void requireFree(String purpose, String address, int port, String option) throws IOException {
        InetSocketAddress endpoint = new InetSocketAddress(InetAddresses.forString(address), port);
        if (!Polling.until(RELEASE_TIMEOUT, () -> canBind(endpoint))) {
            throw new Refusal("the " + purpose + " port " + address + ":" + port + " is in use"
                    + (port < 1024 ? ", or only root may bind it" : "")
                    + ". Stop what listens there, or give another --address, or " + option + "=PORT.");
        }
    }

    private static boolean canBind(InetSocketAddress endpoint) throws IOException {
        try (ServerSocket probe = new ServerSocket()) {
            probe.setReuseAddress(true);
            probe.bind(endpoint);
            return true;
        } catch (BindException inUse) {
            return false;
        }
    }

    private static int port(String name, @Nullable String given, int otherwise) {
        if (given == null) {
            return otherwise;
        }
        Integer port = Ints.tryParse(given.trim());
        if (port == null || port < 1 || port > 0xFFFF) {
            throw new Refusal(name + " must be a port from 1 to 65535, not '" + given + "'.");
        }
        return port;
    }
}
