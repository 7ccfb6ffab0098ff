package io.cassandrapmem.local;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Records a node's directory before a start, and restores it if the start fails. No file that existed before is deleted. */
final class StartRollback {
    private final Map<Path, byte[]> contents = new HashMap<>();
    private final List<Path> absentConfiguration = new ArrayList<>();
    private final List<Path> absentStorage = new ArrayList<>();
    private final NodeDirectory directory;
    private final Path heap;
    private final Set<Path> heapFiles;

    StartRollback(NodeDirectory directory, Path heap) throws IOException {
        this.directory = directory;
        this.heap = heap;
        this.heapFiles = filesIn(heap);
        for (Path path : List.of(directory.conf(), directory.cassandraYaml(), directory.rememberedOptions())) {
            if (Files.isRegularFile(path)) {
                contents.put(path, Files.readAllBytes(path));
            } else if (isAbsent(path)) {
                absentConfiguration.add(path);
            }
        }
        // A node that has run before may have moved data into a new directory before it failed.
        if (isAbsent(directory.data()) && isAbsent(directory.rememberedOptions())) {
            directory.storage().stream().filter(StartRollback::isAbsent).forEach(absentStorage::add);
        }
    }

    /** Restores the directory. The node's process must have exited. */
    void run() throws IOException {
        Files.deleteIfExists(directory.pidFile());
        for (Map.Entry<Path, byte[]> file : contents.entrySet()) {
            Files.write(file.getKey(), file.getValue());
        }
        deleteAll(absentConfiguration);
        // If the start made a heap outside the node's directory, the new data directory stays: that heap is refused
        // without it.
        if (absentStorage.contains(heap) || filesIn(heap).equals(heapFiles)) {
            deleteAll(absentStorage);
        }
    }

    private static void deleteAll(List<Path> paths) throws IOException {
        for (Path path : paths) {
            if (!isAbsent(path)) {
                MoreFiles.deleteRecursively(path, RecursiveDeleteOption.ALLOW_INSECURE);
            }
        }
    }

    private static boolean isAbsent(Path path) {
        return Files.notExists(path, LinkOption.NOFOLLOW_LINKS);
    }

    private static Set<Path> filesIn(Path directory) throws IOException {
        if (!Files.isDirectory(directory) || !Files.isReadable(directory)) {
            return Set.of();
        }
        try (Stream<Path> files = Files.list(directory)) {
            return files.collect(Collectors.toSet());
        }
    }
}
