package io.cassandrapmem.local;

import io.cassandrapmem.cli.KeyValue;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The options of one {@code node start} command line. {@link NodeOptions#update} checks them and merges them with the remembered ones. */
final class StartOptions {
    @Option(
            names = "--address",
            paramLabel = "127.0.0.N",
            description = "The address to listen on (default 127.0.0.1). JMX is on port 7198+N of 127.0.0.1.")
    Optional<String> address = Optional.empty();

    @Option(names = "--seed", paramLabel = "ADDRESS", description = "The node to join (default: this node itself).")
    Optional<String> seed = Optional.empty();

    @Option(
            names = "--pmem",
            paramLabel = "KEY=VALUE",
            description = "An engine parameter (default directory=D/pmem, size=4GiB). Repeatable.")
    List<KeyValue> parameters = new ArrayList<>();

    @Option(
            names = "--set",
            paramLabel = "KEY=VALUE",
            description = "A top-level cassandra.yaml setting. The value is YAML. Repeatable.")
    List<KeyValue> settings = new ArrayList<>();

    @Option(
            names = "--jvm",
            paramLabel = "OPTION",
            description = "A JVM option (default -Xmx2g, or a third of the memory if that is less). Repeatable.")
    List<String> jvmOptions = new ArrayList<>();

    @Option(names = "--stock", description = "Runs plain Cassandra, with no engine and no overlay. --pmem is ignored.")
    boolean stock;

    @Option(names = "--no-stock", description = "Runs the engine again, after --stock.")
    boolean noStock;

    @Option(
            names = "--forget",
            paramLabel = "KEY",
            description = "Drops a remembered --pmem key, --set key or --jvm option. Repeatable.")
    List<String> forgotten = new ArrayList<>();
}
