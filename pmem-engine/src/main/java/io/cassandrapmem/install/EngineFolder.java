package io.cassandrapmem.install;

import static java.util.Objects.requireNonNull;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The folder {@code lib/pmem}. It is replaced whole, and no file is written over: a running node may have it open. */
final class EngineFolder {
    private final Path folder;
    private final Path next;
    private final Path lib;

    EngineFolder(CassandraHome home) {
        this.folder = home.engineFolder();
        this.next = folder.resolveSibling("pmem.new");
        this.lib = requireNonNull(folder.getParent());
    }

    /** @param files the source of each, by its path in the folder */
    void planToHold(Plan plan, Map<Path, Path> files) throws IOException {
        if (!holds(files)) {
            plan.add(
                    (Files.exists(folder) ? "Replace " : "Create ") + folder + ", with " + files.size() + " files",
                    lib,
                    () -> replace(files));
        }
    }

    void planToDelete(Plan plan) {
        if (Files.exists(folder)) {
            plan.add("Delete " + folder, lib, () -> delete(folder));
        }
    }

    private boolean holds(Map<Path, Path> files) throws IOException {
        if (!filesUnder(folder).keySet().equals(files.keySet())) {
            return false;
        }
        for (Map.Entry<Path, Path> file : files.entrySet()) {
            if (!MoreFiles.equal(folder.resolve(file.getKey()), file.getValue())) {
                return false;
            }
        }
        return true;
    }

    /** Each by its path in the folder, in order. */
    static Map<Path, Path> filesUnder(Path folder) throws IOException {
        Map<Path, Path> files = new TreeMap<>();
        if (Files.isDirectory(folder)) {
            try (Stream<Path> paths = Files.walk(folder)) {
                paths.filter(Files::isRegularFile).forEach(file -> files.put(folder.relativize(file), file));
            }
        }
        return files;
    }

    private void replace(Map<Path, Path> files) throws IOException {
        delete(next);
        for (Map.Entry<Path, Path> file : files.entrySet()) {
            MoreFiles.createParentDirectories(next.resolve(file.getKey()));
            Files.copy(file.getValue(), next.resolve(file.getKey()));
        }
        // The node runs as another user, whatever this one's umask.
        for (Path path : MoreFiles.fileTraverser().breadthFirst(next)) {
            Files.setPosixFilePermissions(
                    path, PosixFilePermissions.fromString(Files.isDirectory(path) ? "rwxr-xr-x" : "rw-r--r--"));
        }
        delete(folder);
        Files.move(next, folder, StandardCopyOption.ATOMIC_MOVE);
    }

    private static void delete(Path folder) throws IOException {
        if (Files.exists(folder)) {
            MoreFiles.deleteRecursively(folder, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }
}
