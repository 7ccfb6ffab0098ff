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

/** A small text file that a crash leaves as it was, or as it was meant to become. A change that throws may have been made. */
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
            // A stream, because an interrupt of the calling thread would close a channel.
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

    /** Also deletes what a failed {@link #replace} has left. */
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
