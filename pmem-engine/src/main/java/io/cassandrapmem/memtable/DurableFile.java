package io.cassandrapmem.memtable;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Optional;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.io.util.PathUtils;
import org.apache.cassandra.utils.SyncUtil;

/** A small text file that a crash leaves as it was, or as it was meant to become. */
public final class DurableFile {
    private DurableFile() {}

    public static Optional<String> read(Path file) {
        try {
            return Files.exists(file) ? Optional.of(new String(Files.readAllBytes(file), UTF_8)) : Optional.empty();
        } catch (IOException e) {
            throw new HeapException("Cannot read " + file + ": " + e, e);
        }
    }

    public static void replace(Path file, String text) {
        Path folder = requireNonNull(file.getParent());
        Path unfinished = folder.resolve(file.getFileName() + ".new");
        try {
            if (!Files.isDirectory(folder)) {
                Files.createDirectories(folder);
                SyncUtil.trySyncDir(new File(folder.getParent()));
            }
            // A stream, because an interrupt of the calling thread would close a channel.
            try (FileOutputStream out = new FileOutputStream(unfinished.toFile())) {
                out.write(text.getBytes(UTF_8));
                out.getFD().sync();
            }
            Files.move(unfinished, file, StandardCopyOption.ATOMIC_MOVE);
            SyncUtil.trySyncDir(new File(folder));
        } catch (IOException e) {
            throw new HeapException("Cannot write " + file + ": " + e, e);
        }
    }

    public static void delete(Path file) {
        if (Files.exists(file)) {
            PathUtils.delete(file);
            SyncUtil.trySyncDir(new File(file.getParent()));
        }
    }
}
