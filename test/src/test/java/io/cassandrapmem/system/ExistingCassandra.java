package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/**
 * A Cassandra installation that {@code scripts/node} has not made. It has the jars and configuration of a tarball, and
 * is started through {@code cassandra-env.sh}, as {@code bin/cassandra} does. Not thread-safe.
 */
final class ExistingCassandra implements AutoCloseable {
    private static final String YAML = """
            # An operator's own file.
            cluster_name: Existing
            partitioner: org.apache.cassandra.dht.Murmur3Partitioner
            endpoint_snitch: SimpleSnitch
            commitlog_sync: batch   # on purpose
            listen_address: %s
            rpc_address: %<s
            seed_provider:
              - class_name: org.apache.cassandra.locator.SimpleSeedProvider
                parameters:
                  - seeds: %<s
            crypto_provider:
              - class_name: org.apache.cassandra.security.JREProvider
            memtable:
              configurations:
                default:
                  class_name: SkipListMemtable
            """.formatted(Node.ADDRESS);
    private static final String LAUNCHER = """
            CASSANDRA_HOME=$PWD CLASSPATH="$PWD/conf:$PWD/lib/*"
            . conf/cassandra-env.sh
            exec "$0" "@$1/cassandra-jvm.options" "-Dlogback.configurationFile=$1/logback-node.xml" $JVM_OPTS \\
                -javaagent:$(echo lib/jamm-*.jar) -Dcassandra-foreground=yes -Dcassandra.storagedir=data -Dcassandra.logdir=logs \\
                -cp "$CLASSPATH" org.apache.cassandra.service.CassandraDaemon
            """;
    private static final String TOOL_LAUNCHER = """
            cd "$1" && . bin/cassandra.in.sh && config=$2 && shift 2
            exec "$0" "@$config/cassandra-jvm.options" "-Dlogback.configurationFile=$config/logback-tools.xml" \\
                -XX:TieredStopAtLevel=1 -Xmx256m -Dcassandra.storagedir=data -cp "$CLASSPATH" "$@"
            """;

    final Path home = Folders.createIn(Medium.FILE.parent);
    final Cql cql = new Cql(Node.ADDRESS);
    private Process process;

    ExistingCassandra(Path libraries, Path cassandraJar) throws IOException {
        Files.createDirectories(home.resolve("lib"));
        for (Path jar : Folders.filesUnder(libraries)) {
            if (!jar.getFileName().toString().startsWith("cassandra-all")) {
                Files.createSymbolicLink(home.resolve("lib").resolve(jar.getFileName()), jar);
            }
        }
        changeTo(cassandraJar);
        Files.writeString(
                Files.createDirectories(home.resolve("bin")).resolve("cassandra.in.sh"),
                "CASSANDRA_HOME=$PWD CLASSPATH=\"$PWD/conf:$PWD/lib/*\"\n");
        Path conf = Files.createDirectories(home.resolve("conf"));
        Files.writeString(conf.resolve("cassandra.yaml"), YAML);
        Files.writeString(
                conf.resolve("cassandra-env.sh"),
                "JVM_OPTS='-Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1"
                        + " -Dcassandra.skip_wait_for_gossip_to_settle=0 -Dcassandra.shutdown_announce_in_ms=0"
                        + " -Dcassandra.memtable_row_overhead_computation_step=2000'\n");
    }

    void changeTo(Path cassandraJar) throws IOException {
        Files.copy(cassandraJar, home.resolve("lib/apache-cassandra.jar"), StandardCopyOption.REPLACE_EXISTING);
    }

    void start() throws IOException {
        assertThat(tryStart()).as("started, and printed:%n%s", output()).isTrue();
    }

    boolean tryStart() throws IOException {
        Path log = home.resolve("logs/system.log");
        Files.deleteIfExists(log);
        process = new ProcessBuilder(
                        "sh",
                        "-c",
                        LAUNCHER,
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        Script.ROOT.resolve("config").toString())
                .directory(home.toFile())
                .redirectErrorStream(true)
                .redirectOutput(home.resolve("output").toFile())
                .start();
        await().atMost(Duration.ofMinutes(3))
                .until(() -> !process.isAlive() || Folders.contains(log, "Startup complete"));
        return process.isAlive();
    }

    /** Runs the class behind an {@code sstable*} script. Those scripts do not read {@code cassandra-env.sh}. */
    Script runTool(String simpleClassName, String... arguments) {
        Stream<String> launch = Stream.of(
                "sh",
                "-c",
                TOOL_LAUNCHER,
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                home.toString(),
                Script.ROOT.resolve("config").toString(),
                "org.apache.cassandra.tools." + simpleClassName);
        return Script.run(Stream.concat(launch, Stream.of(arguments)).toList());
    }

    String output() throws IOException {
        return Files.readString(home.resolve("output"));
    }

    void stop() {
        cql.disconnect();
        process.destroy();
        process.onExit().join();
    }

    void kill() {
        process.destroyForcibly().onExit().join();
        cql.disconnect();
    }

    /** The name and checksum of each file of the installation. */
    List<String> installedFiles() {
        return Stream.of("bin", "conf", "lib")
                .flatMap(folder -> Folders.filesUnder(home.resolve(folder)).stream())
                .filter(file -> !file.endsWith("apache-cassandra.jar"))
                .map(file -> file + " " + Folders.checksum(file))
                .toList();
    }

    @Override
    public void close() {
        if (process != null) {
            kill();
        }
        Folders.delete(home);
    }
}
