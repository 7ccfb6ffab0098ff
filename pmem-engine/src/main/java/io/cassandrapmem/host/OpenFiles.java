package io.cassandrapmem.host;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Finds processes that have files open in a directory, by reading {@code /proc}. Only root can see the open files of
 * another user's processes.
 */
public final class OpenFiles {
    private OpenFiles() {}

    /** Returns any process that has a file open under one of the directories. A missing directory is ignored. */
    public static Optional<ProcessHandle> processUsing(List<Path> directories) throws IOException {
        List<Path> real = new ArrayList<>();
        for (Path directory : directories) {
            if (Files.exists(directory)) {
                real.add(directory.toRealPath());
            }
        }
        return ProcessHandle.allProcesses()
                .filter(process ->
                        filesOf(process).anyMatch(file -> real.stream().anyMatch(file::startsWith)))
                .findAny();
    }

    private static Stream<Path> filesOf(ProcessHandle process) {
        File[] descriptors = new File("/proc/" + process.pid() + "/fd").listFiles();
        return Stream.ofNullable(descriptors).flatMap(Stream::of).flatMap(OpenFiles::targetOf);
    }

    private static Stream<Path> targetOf(File descriptor) {
        try {
            return Stream.of(Files.readSymbolicLink(descriptor.toPath()));
        } catch (IOException closedMeanwhile) {
            return Stream.empty();
        }
    }
}
