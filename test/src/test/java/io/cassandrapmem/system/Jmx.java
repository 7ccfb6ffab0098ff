package io.cassandrapmem.system;

import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import javax.management.JMException;
import javax.management.JMRuntimeException;
import javax.management.MBeanOperationInfo;
import javax.management.MBeanParameterInfo;
import javax.management.MBeanServerConnection;
import javax.management.ObjectName;
import javax.management.openmbean.CompositeData;
import javax.management.remote.JMXConnector;

/** Calls the JMX operations that nodetool and pmemtool use, without the second that each tool takes to start. */
final class Jmx implements AutoCloseable {
    private static final String CONTROL = "io.cassandrapmem:type=Control";
    private static final String METRICS = "org.apache.cassandra.metrics:";
    private static final String STORAGE = "org.apache.cassandra.db:type=StorageService";

    private final Node node;
    private final long pid;
    private final JMXConnector connector;

    /** Thrown when a JMX operation fails. */
    static final class Failure extends RuntimeException {
        Failure(Exception cause) {
            super(cause.getMessage(), cause);
        }
    }

    Jmx(Node node) {
        this.node = node;
        this.pid = node.pid();
        try {
            this.connector = node.jmx();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    Object control(String operation, Object... arguments) {
        return invoke(CONTROL, operation, arguments);
    }

    Object storage(String operation, Object... arguments) {
        return invoke(STORAGE, operation, arguments);
    }

    void snapshot(String tag, Object table) {
        storage("takeSnapshot", tag, new HashMap<String, String>(), new String[] {table.toString()});
    }

    /** Imports copies of a folder's SSTables, and returns the list of folders that failed. */
    Object importInto(String keyspace, String table, String folder) {
        String bean = "org.apache.cassandra.db:type=Tables,keyspace=" + keyspace + ",table=" + table;
        return invoke(
                bean, "importNewSSTables", new HashSet<>(List.of(folder)), true, true, true, true, true, false, true);
    }

    void clearSnapshots() {
        storage("clearSnapshot", new HashMap<String, String>(), "", new String[0]);
    }

    void collectGarbage() {
        invoke("java.lang:type=Memory", "gc");
    }

    /** Returns the count of one of Cassandra's metrics, such as {@code type=Storage,name=TotalHints}. */
    long count(String metric) {
        return (Long) attribute(METRICS + metric, "Count");
    }

    long tableCount(String keyspace, String table, String metric) {
        return count(tableMetric(keyspace, table, metric));
    }

    Object tableValue(String keyspace, String table, String metric) {
        return attribute(METRICS + tableMetric(keyspace, table, metric), "Value");
    }

    /** Returns the count in each bucket of a table's histogram. */
    long[] tableBuckets(String keyspace, String table, String metric) {
        return (long[]) invoke(METRICS + tableMetric(keyspace, table, metric), "values");
    }

    private static String tableMetric(String keyspace, String table, String metric) {
        return "type=Table,keyspace=" + keyspace + ",scope=" + table + ",name=" + metric;
    }

    long usedJavaHeapBytes() {
        return (Long) ((CompositeData) attribute("java.lang:type=Memory", "HeapMemoryUsage")).get("used");
    }

    boolean servesClients() {
        return (Boolean) attribute(STORAGE, "NativeTransportRunning") && (Boolean) attribute(STORAGE, "GossipRunning");
    }

    /** Returns the bytes that the live threads whose names match have allocated on the Java heap. */
    long allocatedBytes(String threadPattern) {
        try {
            ThreadMXBean threads =
                    ManagementFactory.getPlatformMXBean(connector.getMBeanServerConnection(), ThreadMXBean.class);
            long[] ids = Stream.of(threads.getThreadInfo(threads.getAllThreadIds()))
                    .filter(thread -> thread != null && thread.getThreadName().matches(threadPattern))
                    .mapToLong(ThreadInfo::getThreadId)
                    .toArray();
            return LongStream.of(threads.getThreadAllocatedBytes(ids)).sum();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    List<String> threadNames() {
        return Stream.of((CompositeData[]) invoke("java.lang:type=Threading", "dumpAllThreads", false, false))
                .map(thread -> (String) thread.get("threadName"))
                .toList();
    }

    List<Map<String, Object>> jobs() {
        return figures("JobFigures");
    }

    List<Map<String, Object>> failedJobs() {
        return jobs().stream().filter(job -> job.get("problem") != null).toList();
    }

    Map<String, Object> heap(String name) {
        return figures("HeapFigures").stream()
                .filter(heap -> heap.get("name").equals(name))
                .findAny()
                .orElseThrow();
    }

    List<Map<String, Object>> tables() {
        return figures("TableFigures");
    }

    Optional<Map<String, Object>> table(String name) {
        return tables().stream()
                .filter(table -> table.get("table_name").equals(name))
                .findAny();
    }

    @Override
    public void close() throws IOException {
        if (node.isRunning() && node.pid() == pid) {
            connector.close();
        }
    }

    @SuppressWarnings("unchecked")
    private List<Map<String, Object>> figures(String attribute) {
        return (List<Map<String, Object>>) attribute(CONTROL, attribute);
    }

    private Object attribute(String bean, String name) {
        try {
            return connector.getMBeanServerConnection().getAttribute(new ObjectName(bean), name);
        } catch (IOException | JMException e) {
            throw new AssertionError(e);
        }
    }

    Object invoke(String bean, String operation, Object... arguments) {
        try {
            MBeanServerConnection server = connector.getMBeanServerConnection();
            ObjectName name = new ObjectName(bean);
            MBeanOperationInfo info = Stream.of(server.getMBeanInfo(name).getOperations())
                    .filter(known ->
                            known.getName().equals(operation) && known.getSignature().length == arguments.length)
                    .findFirst()
                    .orElseThrow(() -> new AssertionError("The node has no operation " + operation));
            String[] signature = Stream.of(info.getSignature())
                    .map(MBeanParameterInfo::getType)
                    .toArray(String[]::new);
            return server.invoke(name, operation, arguments, signature);
        } catch (IOException | JMException | JMRuntimeException e) {
            throw new Failure(e);
        }
    }
}
