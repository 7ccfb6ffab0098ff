package io.cassandrapmem.node.disk;

import com.google.common.io.MoreFiles;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** File operations that report every failure. Cassandra's own take a failed listing for an empty one, and only log a failed sync. */
public final class StrictFiles {
    private StrictFiles() {}

    /** The entries of a folder, of which one that does not exist has none. */
    public static List<Path> list(Path folder) throws IOException {
        return Files.isDirectory(folder) ? MoreFiles.listFiles(folder) : List.of();
    }

    /** Syncs a file, or the entries of a folder. An interrupt of the calling thread does not fail it. */
    public static void sync(Path path) throws IOException {
        try (AsynchronousFileChannel channel = AsynchronousFileChannel.open(path)) {
            channel.force(true);
        }
    }

    /** Deletes a file, or a folder with all that it holds, if it exists. */
    public static void delete(Path path) throws IOException {
        if (Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)) {
            for (Path entry : list(path)) {
                delete(entry);
            }
        }
        Files.deleteIfExists(path);
    }

    /** Runs file operations for a caller that has no use for a checked exception. */
    public static void unchecked(Operations operations) {
        try {
            operations.run();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Some file operations. */
    public interface Operations {
        void run() throws IOException;
    }

    /** What lies two levels down in a data directory. It passes over a folder such as {@code lost+found}, which it may not read. */
    static List<Path> ofTables(Path dataDirectory) throws IOException {
        List<Path> tables = new ArrayList<>();
        for (Path keyspace : list(dataDirectory)) {
            tables.addAll(Files.isReadable(keyspace) ? list(keyspace) : List.of());
        }
        return tables;
    }
}
