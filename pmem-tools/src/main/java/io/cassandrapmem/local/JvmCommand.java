package io.cassandrapmem.local;

import io.cassandrapmem.host.MemoryBudget;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;

/** The command line of a node. The user's options come last, because the JVM uses the last value of a repeated option. */
final class JvmCommand {
    static final String MAIN_CLASS = "org.apache.cassandra.service.CassandraDaemon";

    private JvmCommand() {}

    /** {@code properties} gives the system properties in which scripts/lib/runtime.sh says where things are. */
    static List<String> of(NodeDirectory directory, NodeOptions options, UnaryOperator<String> properties) {
        Path config = Path.of(properties.apply("cassandrapmem.root"), "config");
        List<String> command = new ArrayList<>();
        command.add(Path.of(properties.apply("java.home"), "bin", "java").toString());
        command.add("@" + config.resolve("cassandra-jvm.options"));
        command.add("-javaagent:" + properties.apply("cassandrapmem.jamm"));
        command.addAll(memoryOptions(options.jvmOptions().keySet()));
        // These are the options of Cassandra's own jvm-server.options.
        command.addAll(List.of("-ea", "-da:net.openhft...", "-Xss256k", "-XX:+PerfDisableSharedMem"));
        command.add("-XX:+ExitOnOutOfMemoryError");
        command.add(new SharedClasses(directory, options, properties).jvmOption());
        command.add("-Dio.netty.allocator.useCacheForAllThreads=true");
        command.add("-Dio.netty.allocator.maxOrder=11");

        // The scripts have found a directory that is not mounted noexec.
        command.add("-Djava.io.tmpdir=" + properties.apply("java.io.tmpdir"));
        command.add("-Djna.tmpdir=" + properties.apply("java.io.tmpdir"));

        command.add("-Dcassandra-foreground=yes");
        command.add("-Dcassandra.config=" + directory.cassandraYaml().toUri());
        command.add("-Dcassandra.storagedir=" + directory);
        command.add("-Dcassandra.logdir=" + directory.logs());
        command.add("-Dcassandra.triggers_dir=" + directory.conf());
        command.add("-Dlogback.configurationFile=" + config.resolve("logback-node.xml"));
        command.add("-XX:ErrorFile=" + directory.logs().resolve("hs_err_%p.log"));
        command.add(Ports.JMX_OPTION + "=" + new Ports(options).jmx());

        // To estimate its overhead per row, the skip list otherwise builds and measures 100,000 partitions.
        command.add("-Dcassandra.memtable_row_overhead_computation_step=2000");
        // Cassandra's default delays are meant for gossip across a large network. The ring delay cannot be shorter than
        // this: a joining node that has no schema when the delay ends assumes an empty cluster, and streams nothing.
        command.add("-Dcassandra.ring_delay_ms=12000");
        command.add("-Dcassandra.shutdown_announce_in_ms=200");
        if (options.seed().equals(options.address())) {
            command.add("-Dcassandra.skip_wait_for_gossip_to_settle=0");
            command.add("-Dcassandra.superuser_setup_delay_ms=0");
        }

        command.addAll(options.jvmOptions().values());
        command.add("-cp");
        command.add(properties.apply("cassandrapmem.classpath." + (options.isStock() ? "stock" : "engine")));
        command.add(MAIN_CLASS);
        return command;
    }

    /**
     * Returns the default Java heap size and collector, each unless the user has chosen one: the JVM rejects some
     * combinations. There is no -Xms, because Cassandra locks, and so faults in, all the Java heap that it has at start.
     */
    private static List<String> memoryOptions(Set<String> given) {
        List<String> defaults = new ArrayList<>();
        if (given.stream().noneMatch(name -> name.matches("-Xm[sx]|-XX:(MaxHeapSize|MaxRAM\\w*)"))) {
            long thirdMiB = (MemoryBudget.limitBytes() / 3) >> 20;
            defaults.add(thirdMiB < 2048 ? "-Xmx" + thirdMiB + "m" : "-Xmx2g");
        }
        if (given.stream().noneMatch(name -> name.matches("-XX:Use\\w+GC"))) {
            defaults.add("-XX:+UseG1GC");
        }
        return defaults;
    }
}
