package io.cassandrapmem.tool;

import com.google.common.base.Throwables;
import com.google.common.reflect.Reflection;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.node.lifecycle.ControlMBean;
import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.net.ConnectException;
import java.security.cert.CertificateException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import javax.management.InstanceNotFoundException;
import javax.management.JMException;
import javax.management.MBeanServerInvocationHandler;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import javax.net.ssl.SSLException;
import javax.rmi.ssl.SslRMIClientSocketFactory;
import org.apache.cassandra.utils.MBeanWrapper;
import org.jspecify.annotations.Nullable;

/** A JMX connection to the engine's MBean in a node on this machine. Every failure is thrown as a {@link Refusal}. */
final class RunningNode implements AutoCloseable {
    final ControlMBean control;

    private final String node;
    private final Optional<String> user;
    private final boolean usesTls;
    private final JMXConnector connector;

    /** @param password ignored without a user */
    @SuppressWarnings("BanJNDI") // The address is this host's, and its registry is the one that nodetool asks.
    RunningNode(String address, Optional<String> user, String password, boolean usesTls) throws IOException {
        this.node = "the node on " + address;
        this.user = user;
        this.usesTls = usesTls;
        Map<String, Object> environment = new HashMap<>();
        user.ifPresent(name -> environment.put(JMXConnector.CREDENTIALS, new String[] {name, password}));
        if (usesTls) {
            environment.put("com.sun.jndi.rmi.factory.socket", new SslRMIClientSocketFactory());
        }
        try {
            connector = JMXConnectorFactory.connect(
                    new JMXServiceURL("service:jmx:rmi:///jndi/rmi://" + address + "/jmxrmi"), environment);
        } catch (IOException e) {
            throw new Refusal(whyNoConnection(address, e), e);
        } catch (SecurityException e) {
            throw new Refusal(
                    user.map(name -> node + " does not accept the user " + name + " with that password.")
                            .orElse(node + " asks for credentials, so give -u USER with -pw PASSWORD or -pwf FILE."),
                    e);
        }
        InvocationHandler remote = new MBeanServerInvocationHandler(
                connector.getMBeanServerConnection(),
                MBeanWrapper.create(ControlMBean.NAME, MBeanWrapper.OnException.THROW));
        control = Reflection.newProxy(
                ControlMBean.class, (proxy, method, arguments) -> call(remote, proxy, method, arguments));
    }

    private String whyNoConnection(String address, IOException failure) {
        String cause = String.valueOf(Throwables.getRootCause(failure).getMessage());
        if (isCausedBy(failure, ConnectException.class)) {
            return "no node answers JMX on " + address + ". Start it, or name it with --dir or --port.";
        }
        if (isCausedBy(failure, CertificateException.class)) {
            return "the certificate of " + node + " is not trusted (" + cause
                    + "), so name a trust store that has it with -Djavax.net.ssl.trustStore.";
        }
        if (!usesTls) {
            return cause.contains("non-JRMP server")
                    ? node + " does not answer plain JMX; if it uses TLS, give --ssl."
                    : "cannot connect to JMX on " + address + ": " + cause + ".";
        }
        if (cause.matches(".*(bad_certificate|certificate_required|certificate_unknown|Broken pipe).*")) {
            return node + " asks for a client certificate that it trusts, so name one with -Djavax.net.ssl.keyStore.";
        }
        return (isCausedBy(failure, SSLException.class) ? "the TLS handshake with " : "the connection to ") + node
                + " failed (" + cause + "); leave out --ssl if its JMX has no TLS.";
    }

    private static boolean isCausedBy(Throwable failure, Class<? extends Throwable> kind) {
        return Throwables.getCausalChain(failure).stream().anyMatch(kind::isInstance);
    }

    private @Nullable Object call(InvocationHandler remote, Object proxy, Method method, Object[] arguments)
            throws Throwable {
        try {
            return remote.invoke(proxy, method, arguments);
        } catch (IllegalStateException | IllegalArgumentException e) {
            throw new Refusal(String.valueOf(e.getMessage()), e);
        } catch (SecurityException e) {
            boolean onlyReads = method.getName().startsWith("get");
            throw new Refusal(
                    "the user " + user.orElse("") + " lacks a right on " + node + ": "
                            + (onlyReads ? "SELECT" : "EXECUTE") + " ON MBEAN '" + ControlMBean.NAME + "', or "
                            + (onlyReads ? "readonly" : "readwrite") + " if JMX has an access file.",
                    e);
        } catch (InstanceNotFoundException e) {
            throw new Refusal(node + " does not run the pmem engine, or is still starting.", e);
        } catch (JMException e) {
            throw new Refusal(node + " runs an older engine, which lacks this command.", e);
        } catch (IOException e) {
            throw new Refusal(node + " stopped answering. No row is lost; run this again once it is back.", e);
        } catch (RuntimeException e) {
            throw new Refusal(node + " failed: " + e + ". Its log may say more.", e);
        }
    }

    @Override
    public void close() throws IOException {
        connector.close();
    }
}
