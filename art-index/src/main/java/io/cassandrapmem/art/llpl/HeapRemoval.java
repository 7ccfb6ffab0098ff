package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Clears the way for a new heap without deleting the old one. */
public final class HeapRemoval {
    private HeapRemoval() {}

    /**
     * Moves a heap's files into a folder of their directory, which may itself be a mount point. Returns that folder, unless
     * there was no such file.
     *
     * @param first runs once no one else can have the heap open, and before anything moves
     */
    public static Optional<Path> setAside(HeapPath heap, String folderName, Runnable first) {
        if (heap.isDevice() && holdsPool(heap)) {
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
            List<Path> files = new ArrayList<>(heap.presentSegments().values());
            if (Files.isRegularFile(heap.log())) {
                files.add(heap.log());
            }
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

    private static boolean holdsPool(HeapPath device) {
        Pmdk.require();
        return com.intel.pmem.llpl.Heap.exists(device.toString());
    }
}
