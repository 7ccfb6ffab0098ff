package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Takes a heap's files out of the way, so that a new heap can be created in the same directory. */
public final class HeapRemoval {
    private HeapRemoval() {}

    /**
     * Moves a heap's files into a new folder inside their directory. The directory itself is not renamed, because it
     * may be a mount point.
     *
     * @param first runs when no other process can have the heap open, and before any file is moved
     * @return the new folder, or empty if there was no file to move
     */
    public static Optional<Path> setAside(HeapPath heap, String folderName, Runnable first) {
        if (heap.isDevice() && new Devdax(heap.path()).holdsPool()) {
            throw new HeapException(
                    "A heap on a device cannot be set aside. Save its rows with `pmemtool export`, clear it"
                            + " with `pmempool rm " + heap + "`, and try again.");
        }
        if (!Files.isDirectory(heap.path())) {
            first.run();
            return Optional.empty();
        }
        Linux.Descriptor lock = heap.lock();
        try (lock) {
            first.run();
            List<Path> files = filesOf(heap);
            if (files.isEmpty()) {
                return Optional.empty();
            }
            Path folder = Files.createDirectory(heap.path().resolve(folderName));
            for (Path file : files) {
                Files.move(file, folder.resolve(file.getFileName()), StandardCopyOption.ATOMIC_MOVE);
            }
            Linux.sync(folder);
            Linux.sync(heap.path());
            return Optional.of(folder);
        } catch (IOException e) {
            throw new HeapException("Cannot set the heap in " + heap + " aside: " + e + ".", e);
        }
    }

    /** Deletes a heap's files, and no other file of their directory. Throws if a process has the heap open. */
    public static void delete(HeapPath heap) {
        if (heap.isDevice() && new Devdax(heap.path()).holdsPool()) {
            throw new HeapException("A heap on a device cannot be deleted. Clear it with `pmempool rm " + heap + "`.");
        }
        if (Files.isDirectory(heap.path())) {
            try (Linux.Descriptor lock = heap.lock()) {
                for (Path file : filesOf(heap)) {
                    Files.delete(file);
                }
                lock.sync();
            } catch (IOException e) {
                throw new HeapException("Cannot delete the heap in " + heap + ": " + e + ".", e);
            }
        }
    }

    private static List<Path> filesOf(HeapPath heap) {
        List<Path> files = new ArrayList<>(heap.presentSegments().values());
        if (Files.isRegularFile(heap.log())) {
            files.add(heap.log());
        }
        return files;
    }
}
