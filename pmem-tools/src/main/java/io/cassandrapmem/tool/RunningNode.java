package io.cassandrapmem.tool;

import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.local.LocalNode;
import io.cassandrapmem.node.lifecycle.ControlMBean;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import javax.management.JMX;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import org.apache.cassandra.utils.MBeanWrapper;

/** A JMX connection to a node on this machine, named as nodetool's are or by its {@code scripts/node} directory. */
final class RunningNode implements AutoCloseable {
    private static final String DEFAULT_PORT = "7199";

    final ControlMBean control;
    private final JMXConnector connector;

    /** Takes the options that name the node, and has the rest checked before it connects. */
    @SuppressWarnings("BanJNDI") // The address is this host's, and its registry is the one that nodetool asks.
    RunningNode(Arguments arguments, Runnable checkRest) throws IOException {
        Optional<Path> root = arguments.takePath("--dir");
        Optional<String> port = arguments.takeLast("--port");
        Optional<Path> passwords = arguments.takePath("--password-file");
        Optional<String> user = arguments.takeLast("--username");
        checkRest.run();
        String address = "127.0.0.1:" + (root.isPresent() ? portOf(root.get()) : checked(port.orElse(DEFAULT_PORT)));
        Map<String, Object> environment = new HashMap<>();
        if (user.isPresent()) {
            environment.put(JMXConnector.CREDENTIALS, new String[] {user.get(), password(user.get(), passwords)});
        }
        try {
            connector = JMXConnectorFactory.connect(
                    new JMXServiceURL("service:jmx:rmi:///jndi/rmi://" + address + "/jmxrmi"), environment);
        } catch (IOException e) {
            throw new Refusal("no node answers JMX on " + address + ". Start it, or name it with --dir or --port.", e);
        } catch (SecurityException e) {
            throw new Refusal(
                    "the node on " + address + " refuses: " + e.getMessage() + ". Give --username and --password-file.",
                    e);
        }
        ObjectName name = MBeanWrapper.create(ControlMBean.NAME, MBeanWrapper.OnException.THROW);
        if (!connector.getMBeanServerConnection().isRegistered(name)) {
            connector.close();
            throw new Refusal("the node on " + address + " does not run the pmem engine, or is still starting.");
        }
        control = JMX.newMBeanProxy(connector.getMBeanServerConnection(), name, ControlMBean.class);
    }

    private static String portOf(Path root) throws IOException {
        LocalNode node = new LocalNode(root);
        if (!node.isRunning()) {
            throw new Refusal("no node is running in " + node.root() + ". Start it with scripts/node.");
        }
        return Integer.toString(node.jmxPort());
    }

    private static String checked(String port) {
        if (!port.matches("\\d{1,5}")) {
            throw new Refusal("--port takes the node's JMX port, not '" + port + "'.");
        }
        return port;
    }

    /** The file has a name and a password on each line, as {@code jmxremote.password} has. */
    private static String password(String user, Optional<Path> file) throws IOException {
        Path path = file.orElseThrow(() -> new Refusal("--username needs --password-file."));
        return Files.readAllLines(path).stream()
                .map(line -> line.strip().split("\\s+", 2))
                .filter(words -> words.length == 2 && words[0].equals(user))
                .map(words -> words[1])
                .findFirst()
                .orElseThrow(() -> new Refusal(path + " has no line for " + user + "."));
    }

    @Override
    public void close() throws IOException {
        connector.close();
    }
}
