package io.cassandrapmem.install;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardCopyOption.COPY_ATTRIBUTES;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static java.util.Objects.requireNonNull;

import io.cassandrapmem.cli.Refusal;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.stream.IntStream;

/**
 * Replaces the content of a user's file so that a crash loses nothing. The file keeps its owner, mode and extended
 * attributes, and any link or mount that leads to it.
 *
 * <p>The new content is written to {@code NAME.pmem-new} beside the file, and renamed over the file. If a rename would break a
 * hard link or a mount, or change the owner, the file is written in place instead. The old content is then first copied to
 * {@code NAME.before-pmem}. That copy exists exactly while the file may be incomplete, and the next run restores the file from it.
 */
final class UserFile {
    private final Path path;
    /** The path with symbolic links resolved. */
    private final Path real;

    private final Path folder;
    private final Path next;
    private final Path copy;
    private final Path unfinishedCopy;

    UserFile(Path path) throws IOException {
        this.path = path;
        this.real = path.toRealPath();
        this.folder = requireNonNull(real.getParent());
        this.next = Path.of(real + ".pmem-new");
        this.copy = Path.of(real + ".before-pmem");
        this.unfinishedCopy = Path.of(real + ".pmem-copy");
    }

    /** Returns the file that has the last complete content: the copy if a run was cut off, and otherwise the file itself. */
    Path source() {
        return Files.exists(copy) ? copy : path;
    }

    void planToHold(InstallPlan plan, String description, byte[] content) {
        plan.add(description, () -> replace(content), path, folder);
    }

    /** Plans to restore the file, or to delete temporary files, if an earlier run was interrupted. */
    void planToRecover(InstallPlan plan) throws IOException {
        if (Files.exists(copy)) {
            if (!isStartOf(copy) && !(Files.exists(next) && isStartOf(next))) {
                throw new Refusal("an earlier run was cut off while it wrote " + path
                        + ", which has been changed since. What it" + " held before is in " + copy
                        + ". Make sure that the file lacks nothing, and delete that copy.");
            }
            plan.add(
                    "Restore " + path + " from " + copy + ", because an earlier run was cut off",
                    () -> writeInPlace(Files.readAllBytes(copy)),
                    path,
                    folder);
        } else if (Files.exists(next) || Files.exists(unfinishedCopy)) {
            plan.add("Delete what an earlier run left beside " + path, this::deleteLeftovers, folder);
        }
    }

    private void replace(byte[] content) throws IOException {
        Files.copy(real, next, COPY_ATTRIBUTES, REPLACE_EXISTING);
        Files.write(next, content);
        sync(next);
        if (canBeReplaced() && tryRename()) {
            sync(folder);
            return;
        }
        Files.copy(real, unfinishedCopy, COPY_ATTRIBUTES, REPLACE_EXISTING);
        sync(unfinishedCopy);
        Files.move(unfinishedCopy, copy, ATOMIC_MOVE);
        sync(folder);
        writeInPlace(content);
    }

    /** Whether a rename keeps the file's links, owner and mode. The new file has another owner unless the installer is root or the owner. */
    private boolean canBeReplaced() throws IOException {
        return Files.getAttribute(real, "unix:nlink").equals(1)
                && Files.readAttributes(real, "unix:uid,gid,mode")
                        .equals(Files.readAttributes(next, "unix:uid,gid,mode"));
    }

    /** Returns false if the rename fails, as over a mount point. Any other cause also fails {@link #writeInPlace}, which reports it. */
    private boolean tryRename() throws IOException {
        try {
            Files.move(next, real, ATOMIC_MOVE);
            return true;
        } catch (FileSystemException e) {
            return false;
        }
    }

    private void writeInPlace(byte[] content) throws IOException {
        try (FileChannel file = FileChannel.open(real, StandardOpenOption.WRITE)) {
            Files.write(real, content);
            file.force(false);
        } catch (IOException e) {
            throw new Refusal(
                    "cannot write " + path + ": " + e.getMessage() + ". What it held is in " + copy
                            + ". Remove the cause and run this again, which restores it.",
                    e);
        }
        Files.delete(copy);
        sync(folder);
        deleteLeftovers();
    }

    private void deleteLeftovers() throws IOException {
        Files.deleteIfExists(next);
        Files.deleteIfExists(unfinishedCopy);
    }

    /** Whether an interrupted write of {@code content} could have left the file's bytes. A power loss can leave zeros in any part. */
    private boolean isStartOf(Path content) throws IOException {
        byte[] found = Files.readAllBytes(real);
        byte[] whole = Files.readAllBytes(content);
        return IntStream.range(0, found.length)
                .allMatch(i -> found[i] == 0 || (i < whole.length && found[i] == whole[i]));
    }

    /** Syncs a file, or the entries of a folder. */
    static void sync(Path path) throws IOException {
        try (FileChannel channel = FileChannel.open(path)) {
            channel.force(true);
        }
    }
}
