package io.cassandrapmem.bench.node;

import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import io.cassandrapmem.bench.client.Client;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Starts the nodes of one case on consecutive loopback addresses. {@link #close} kills them, and deletes their files. */
final class Site implements AutoCloseable {
    static final String KEYSPACE = "bench";

    final Scripts scripts;
    private final Path disk;
    private final Path medium;
    private final List<Server> servers = new ArrayList<>();

    /** The site creates both directories. The second is on the engine's medium. */
    Site(Scripts scripts, Path disk, Path medium) throws IOException {
        this.scripts = scripts;
        this.disk = Files.createDirectory(disk);
        this.medium = Files.createDirectory(medium);
    }

    /** Starts a node with its files on the disk. */
    Server onDisk(String... options) {
        return create(disk).start(options);
    }

    /** Starts a node with all of its files on the engine's medium. */
    Server onMedium(String... options) {
        return create(medium).start(options);
    }

    /** Starts a node with its heap on the engine's medium, and its other files on the disk. */
    Server engine(String... options) throws IOException {
        String durability = Files.getFileStore(medium).type().equals("tmpfs") ? "process" : "power";
        Stream<String> heap = Stream.of(
                        "directory=" + medium.resolve("heap-" + servers.size()),
                        "durability=" + durability,
                        "size=6GiB")
                .flatMap(parameter -> Stream.of("--pmem", parameter));
        return onDisk(Stream.concat(heap, Stream.of(options)).toArray(String[]::new));
    }

    /** Returns a path on the engine's medium that {@link #close} deletes. */
    Path onMediumPath(String name) {
        return medium.resolve(name);
    }

    static void createKeyspace(Client client, String name, int replicas) throws IOException {
        client.run("CREATE KEYSPACE IF NOT EXISTS " + name
                + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': " + replicas + "}");
        client.awaitSchemaAgreement();
    }

    /** Copies the log of each node that has one to {@code PREFIX-ADDRESS.log}, and returns the copies. */
    List<Path> copyLogs(String prefix) throws IOException {
        List<Path> copies = new ArrayList<>();
        for (Server server : servers) {
            Path log = server.directory.resolve("logs/system.log");
            if (Files.exists(log)) {
                copies.add(Files.copy(log, Path.of(prefix + "-" + server.address + ".log"), REPLACE_EXISTING));
            }
        }
        return copies;
    }

    private Server create(Path parent) {
        int host = servers.size() + 1;
        Server server = new Server(scripts, parent.resolve("node-" + host), host);
        servers.add(server);
        return server;
    }

    @Override
    public void close() throws IOException {
        for (Server server : servers) {
            server.close();
        }
        Scripts.system(List.of("rm", "-rf", disk.toString(), medium.toString()));
    }
}
