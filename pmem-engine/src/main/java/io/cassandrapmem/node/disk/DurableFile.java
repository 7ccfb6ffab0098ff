package io.cassandrapmem.node.disk;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Optional;

/**
 * Reads, replaces and deletes small text files atomically and durably: after a crash, a file has either its old or its
 * new content. If a method throws, the change may or may not have been made. Callers must not change one file from two
 * threads at once, because both would use the same temporary file.
 */
public final class DurableFile {
    private DurableFile() {}

    public static Optional<String> read(Path file) {
        try {
            return Optional.of(new String(Files.readAllBytes(file), UTF_8));
        } catch (NoSuchFileException absent) {
            return Optional.empty();
        } catch (IOException e) {
            throw new HeapException("Cannot read " + file + ": " + e, e);
        }
    }

    public static void replace(Path file, String text) {
        Path folder = requireNonNull(file.getParent());
        Path unfinished = unfinished(file);
        try {
            if (!Files.isDirectory(folder)) {
                Files.createDirectories(folder);
                StrictFiles.sync(requireNonNull(folder.getParent()));
            }
            // Use a stream, not a FileChannel, which an interrupt of the calling thread would close.
            try (FileOutputStream out = new FileOutputStream(unfinished.toFile())) {
                out.write(text.getBytes(UTF_8));
                out.getFD().sync();
            }
            Files.move(unfinished, file, StandardCopyOption.ATOMIC_MOVE);
            StrictFiles.sync(folder);
        } catch (IOException e) {
            throw new HeapException("Cannot write " + file + ": " + e, e);
        }
    }

    /** Durably deletes the file if it exists, and any temporary file that a failed {@link #replace} has left. */
    public static void delete(Path file) {
        try {
            Files.deleteIfExists(unfinished(file));
            if (Files.deleteIfExists(file)) {
                StrictFiles.sync(requireNonNull(file.getParent()));
            }
        } catch (IOException e) {
            throw new HeapException("Cannot delete " + file + ": " + e, e);
        }
    }

    private static Path unfinished(Path file) {
        return file.resolveSibling(file.getFileName() + ".new");
    }
}
