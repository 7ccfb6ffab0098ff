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

/**
 * File operations that throw on every failure. Cassandra's equivalents treat a failed listing as an empty folder, and
 * only log a failed sync.
 */
public final class StrictFiles {
    private StrictFiles() {}

    /** Returns the entries of a folder, or an empty list if the path is not an existing folder. */
    public static List<Path> list(Path folder) throws IOException {
        return Files.isDirectory(folder) ? MoreFiles.listFiles(folder) : List.of();
    }

    /** Syncs a file, or the entries of a folder. An interrupt of the calling thread does not make the sync fail. */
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

    /** Runs file operations, and rethrows an {@link IOException} as an {@link UncheckedIOException}. */
    public static void unchecked(Operations operations) {
        try {
            operations.run();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** File operations that may throw an {@link IOException}. */
    public interface Operations {
        void run() throws IOException;
    }

    /**
     * Returns the entries two levels below a data directory, where the table folders are. Skips a first-level folder
     * that this process may not read, such as {@code lost+found}.
     */
    static List<Path> tableFolders(Path dataDirectory) throws IOException {
        List<Path> tables = new ArrayList<>();
        for (Path keyspace : list(dataDirectory)) {
            tables.addAll(Files.isReadable(keyspace) ? list(keyspace) : List.of());
        }
        return tables;
    }
}
