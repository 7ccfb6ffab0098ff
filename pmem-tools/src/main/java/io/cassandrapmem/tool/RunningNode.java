package io.cassandrapmem.tool;

import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.node.lifecycle.ControlMBean;
import java.io.IOException;
import java.util.Map;
import javax.management.JMX;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import org.apache.cassandra.utils.MBeanWrapper;

/** A JMX connection to the engine's MBean in a node on this machine. */
final class RunningNode implements AutoCloseable {
    final ControlMBean control;
    private final JMXConnector connector;

    @SuppressWarnings("BanJNDI") // The address is this host's, and its registry is the one that nodetool asks.
    RunningNode(String address, Map<String, ?> environment) throws IOException {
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

    @Override
    public void close() throws IOException {
        connector.close();
    }
}
