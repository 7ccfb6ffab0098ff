package io.cassandrapmem.sstable;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.cassandrapmem.store.Generation;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.Directories;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.snapshot.SnapshotManifest;
import org.apache.cassandra.utils.FBUtilities;

/** Writes a generation as a snapshot in its table's directory, where nodetool lists and clears it like any other. */
public final class Snapshot {
    private Snapshot() {}

    /**
     * Returns the snapshot's folder, which has its name only once it is whole and durable. If the tag is taken, a number is added.
     */
    public static Path write(Generation generation, Path dataDirectory, String tag) throws IOException {
        TableMetadata table = generation.format().metadata();
        Path snapshots = dataDirectory
                .resolve(table.keyspace)
                .resolve(table.name + "-" + table.id.toHexString())
                .resolve(Directories.SNAPSHOT_SUBDIR);
        Path unfinished = snapshots.resolve(tag + ".unfinished");
        deleteIfExists(unfinished);
        try {
            Files.createDirectories(unfinished);
            SSTableExport.write(
                    generation,
                    SSTableExport.descriptorIn(
                            unfinished,
                            table,
                            DatabaseDescriptor.getSelectedSSTableFormat().getLatestVersion()));
            describe(generation, unfinished);

            Path folder = snapshots.resolve(tag);
            for (int number = 2; Files.exists(folder); number++) {
                folder = snapshots.resolve(tag + "-" + number);
            }
            Files.move(unfinished, folder, StandardCopyOption.ATOMIC_MOVE);
            for (Path made = folder; made != null && made.startsWith(dataDirectory); made = made.getParent()) {
                sync(made);
            }
            return folder;
        } finally {
            deleteIfExists(unfinished);
        }
    }

    private static void describe(Generation generation, Path folder) throws IOException {
        List<String> dataFiles = Stream.of(new File(folder).listNames())
                .filter(name -> name.endsWith("-Data.db"))
                .collect(Collectors.toList());
        new SnapshotManifest(dataFiles, null, FBUtilities.now(), false)
                .serializeToJsonFile(new File(folder.resolve("manifest.json")));
        Files.writeString(folder.resolve("schema.cql"), generation.description().cql());
        for (File file : new File(folder).list()) {
            sync(file.toPath());
        }
        sync(folder);
    }

    /** Cassandra's own sync of a directory only logs a failure, and here the rows' other copy is about to go. */
    private static void sync(Path path) throws IOException {
        try (FileChannel channel = FileChannel.open(path)) {
            channel.force(true);
        }
    }

    private static void deleteIfExists(Path folder) throws IOException {
        if (Files.exists(folder)) {
            MoreFiles.deleteRecursively(folder, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }
}
