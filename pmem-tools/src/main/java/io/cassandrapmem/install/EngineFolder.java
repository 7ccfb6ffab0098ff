package io.cassandrapmem.install;

import static java.util.Objects.requireNonNull;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.sun.jna.Function;
import java.io.IOException;
import java.nio.file.AtomicMoveNotSupportedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * The folder {@code lib/pmem}. The installer replaces the whole folder and overwrites no file, because a running node may have
 * the jars open.
 *
 * <p>The new folder is written and synced as {@code lib/pmem.new}, and the two folders then exchange names atomically. No
 * node uses {@code lib/pmem.new}, so the next run deletes that folder if it exists. Where the file system cannot exchange two
 * folders, the old folder is deleted first; a crash then leaves {@code lib/pmem} incomplete or missing until the next run.
 */
final class EngineFolder {
    private static final long SYS_RENAMEAT2 = 316;
    private static final long AT_FDCWD = -100;
    private static final long RENAME_EXCHANGE = 2;

    private final Path folder;
    private final Path next;
    private final Path lib;

    EngineFolder(CassandraHome home) {
        this.folder = home.engineFolder();
        this.next = folder.resolveSibling("pmem.new");
        this.lib = requireNonNull(folder.getParent());
    }

    /** Plans to make the folder hold exactly these files. The map gives each file's source, keyed by its path in the folder. */
    void planToHold(InstallPlan plan, Map<Path, Path> files) throws IOException {
        if (!holds(files)) {
            plan.add(
                    (Files.exists(folder) ? "Replace " : "Create ") + folder + ", with " + files.size() + " files",
                    () -> replace(files),
                    lib);
        }
    }

    void planToDelete(InstallPlan plan) {
        if (Files.exists(folder)) {
            plan.add("Delete " + folder, this::remove, lib);
        }
    }

    void planToRecover(InstallPlan plan) {
        if (Files.exists(next)) {
            plan.add("Delete " + next + ", which an earlier run left", () -> delete(next), lib);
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

    /** Returns the files under a folder, keyed and sorted by their relative paths. */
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
        for (Map.Entry<Path, Path> file : files.entrySet()) {
            MoreFiles.createParentDirectories(next.resolve(file.getKey()));
            Files.copy(file.getValue(), next.resolve(file.getKey()));
        }
        // The node runs as another user, who must be able to read the files whatever the installer's umask is.
        for (Path path : MoreFiles.fileTraverser().breadthFirst(next)) {
            Files.setPosixFilePermissions(
                    path, PosixFilePermissions.fromString(Files.isDirectory(path) ? "rwxr-xr-x" : "rw-r--r--"));
            UserFile.sync(path);
        }
        if (!tryExchange()) {
            delete(folder);
            Files.move(next, folder, StandardCopyOption.ATOMIC_MOVE);
        }
        UserFile.sync(lib);
        delete(next);
    }

    private void remove() throws IOException {
        try {
            Files.move(folder, next, StandardCopyOption.ATOMIC_MOVE);
        } catch (AtomicMoveNotSupportedException e) {
            // In a container, a folder of the image cannot be renamed.
            delete(folder);
        }
        UserFile.sync(lib);
        delete(next);
    }

    /**
     * Exchanges the two folders with {@code renameat2}, which Java lacks. Returns false if the call fails, as when
     * {@code lib/pmem} is absent or the file system does not support the exchange.
     */
    private boolean tryExchange() {
        Object[] arguments = {SYS_RENAMEAT2, AT_FDCWD, next.toString(), AT_FDCWD, folder.toString(), RENAME_EXCHANGE};
        return Function.getFunction("c", "syscall").invokeLong(arguments) == 0;
    }

    private static void delete(Path folder) throws IOException {
        if (Files.exists(folder)) {
            MoreFiles.deleteRecursively(folder, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }
}
