package io.cassandrapmem.node.disk;

import java.io.IOException;
import java.io.InputStream;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.config.CassandraRelevantProperties;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.commitlog.CommitLogDescriptor;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.apache.cassandra.io.util.File;

/** What the node's configuration and files say about Cassandra's commit log, before the log is replayed. */
public final class CommitLogFiles {
    public static final String ARCHIVING = "commitlog_archiving.properties";

    private CommitLogFiles() {}

    public static boolean areArchived() {
        return isAnySet("archive_command");
    }

    /** Returns whether the replay may leave out writes that follow the last flush. */
    public static boolean areReplayedInPart() {
        return isAnySet("restore_directories", "restore_point_in_time", "snapshot_commitlog_position")
                || CassandraRelevantProperties.COMMIT_LOG_REPLAY_LIST.isPresent();
    }

    /** Returns the ids of the segments in the commit log's directory. */
    public static Set<Long> segmentIds() {
        return Stream.of(new File(DatabaseDescriptor.getCommitLogLocation()).listUnchecked())
                .map(File::name)
                .filter(CommitLogDescriptor::isValid)
                .map(name -> CommitLogDescriptor.fromFileName(name).id)
                .collect(Collectors.toSet());
    }

    private static boolean isAnySet(String... keys) {
        Properties archiving = new Properties();
        try (InputStream file = DatabaseDescriptor.class.getClassLoader().getResourceAsStream(ARCHIVING)) {
            if (file != null) {
                archiving.load(file);
            }
        } catch (IOException e) {
            throw new ConfigurationException("Cannot read " + ARCHIVING, e);
        }
        return Stream.of(keys).anyMatch(key -> !archiving.getProperty(key, "").isBlank());
    }
}
