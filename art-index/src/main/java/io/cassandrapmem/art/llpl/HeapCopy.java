package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapException;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.function.LongConsumer;

/**
 * Copies the segments of a heap that has shut down; such a heap needs no log. The first segment is copied last, so the
 * copy {@linkplain HeapPath#holdsHeap counts as a heap} only once it is complete and durable. An existing segment is
 * never overwritten, so an interrupted copy resumes where it stopped.
 */
public final class HeapCopy {
    private HeapCopy() {}

    /**
     * Makes or resumes a copy.
     *
     * @param progress is called after each segment with the total size of the segments copied so far
     */
    public static void make(HeapPath from, HeapPath to, LongConsumer progress) {
        List<Path> segments = from.segments();
        try {
            Files.createDirectories(to.path());
            Linux.sync(to.path().resolve(".."));
            Linux.Descriptor lock = to.lock();
            try (lock) {
                long bytes = 0;
                for (int number = segments.size() - 1; number >= 0; number--) {
                    if (!Files.exists(to.segment(number))) {
                        copy(segments.get(number), to.unfinishedSegment(number), to.segment(number));
                    }
                    bytes += Files.size(to.segment(number));
                    progress.accept(bytes);
                }
            }
        } catch (IOException e) {
            throw new HeapException("Cannot copy the heap in " + from + " to " + to + ": " + e.getMessage() + ".", e);
        }
    }

    /**
     * Deletes a copy, complete or not. The first segment is durably deleted before any other file, so a partly deleted
     * copy never counts as a heap.
     */
    public static void delete(HeapPath copy) {
        if (!Files.isDirectory(copy.path())) {
            return;
        }
        try {
            Files.deleteIfExists(copy.segment(0));
            Linux.sync(copy.path());
            try (DirectoryStream<Path> files = Files.newDirectoryStream(copy.path())) {
                for (Path file : files) {
                    Files.delete(file);
                }
            }
            Files.delete(copy.path());
            Linux.sync(copy.path().resolveSibling("."));
        } catch (IOException e) {
            throw new HeapException("Cannot delete the copy of a heap in " + copy + ": " + e + ".", e);
        }
    }

    private static void copy(Path segment, Path unfinished, Path name) throws IOException {
        try {
            Files.copy(segment, unfinished, StandardCopyOption.REPLACE_EXISTING);
            Linux.sync(unfinished);
            Files.move(unfinished, name, StandardCopyOption.ATOMIC_MOVE);
            Linux.sync(name.resolveSibling("."));
        } finally {
            Files.deleteIfExists(unfinished);
        }
    }
}
