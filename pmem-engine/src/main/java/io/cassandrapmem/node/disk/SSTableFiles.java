package io.cassandrapmem.node.disk;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Splitter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableIdFactory;
import org.apache.cassandra.io.sstable.format.SSTableFormat;
import org.apache.commons.lang3.StringUtils;

/**
 * Finds an SSTable's files by the SSTable's <b>name</b>, which is the common prefix of their paths relative to the
 * table's folder. For example, {@code nb-7-big} names an SSTable of the table itself, and {@code .index/nb-7-big} names
 * an SSTable of a legacy index.
 */
public final class SSTableFiles {
    static final String DATA_SUFFIX = "-Data.db";

    private SSTableFiles() {}

    public static String nameOf(Descriptor sstable) {
        return StringUtils.substringBeforeLast(sstable.relativeFilenameFor(SSTableFormat.Components.DATA), DATA_SUFFIX);
    }

    /** The names of the SSTables that lie directly in a folder. */
    public static List<String> namesIn(Path folder) throws IOException {
        return StrictFiles.list(folder).stream()
                .map(file -> file.getFileName().toString())
                .filter(file -> file.endsWith(DATA_SUFFIX))
                .map(file -> StringUtils.substringBeforeLast(file, DATA_SUFFIX))
                .collect(Collectors.toList());
    }

    /**
     * Returns an SSTable's files, with the data file first. The order matters for deletion: Cassandra does not load an
     * SSTable that has no data file, and deletes its remaining files at startup.
     */
    public static List<Path> filesOf(Path folder, String name) throws IOException {
        Path stem = folder.resolve(name);
        String prefix = stem.getFileName() + "-";
        return StrictFiles.list(requireNonNull(stem.getParent())).stream()
                .filter(file -> file.getFileName().toString().startsWith(prefix))
                .sorted(Comparator.comparing(file -> !file.toString().endsWith(DATA_SUFFIX)))
                .collect(Collectors.toList());
    }

    /** Durably deletes an SSTable's files from all the given table folders. */
    public static void delete(List<Path> folders, String name) throws IOException {
        for (Path folder : folders) {
            for (Path file : filesOf(folder, name)) {
                Files.deleteIfExists(file);
            }
            Path parent = requireNonNull(folder.resolve(name).getParent());
            if (Files.isDirectory(parent)) {
                StrictFiles.sync(parent);
            }
        }
    }

    /** Returns the id in an SSTable's name, or empty if the name does not have the form that Cassandra 5.0 reads. */
    static Optional<SSTableId> idOf(String name) {
        List<String> parts = Splitter.on('-').splitToList(name);
        return parts.size() == 3 && parts.get(1).matches("\\d{1,10}|[0-9a-z_]{28}")
                ? Optional.of(SSTableIdFactory.instance.fromString(parts.get(1)))
                : Optional.empty();
    }
}
