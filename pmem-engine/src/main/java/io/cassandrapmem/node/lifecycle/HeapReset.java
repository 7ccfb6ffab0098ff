package io.cassandrapmem.node.lifecycle;

import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.HeapRemoval;
import io.cassandrapmem.node.disk.FolderMark;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/**
 * Lets a stopped node start with an empty heap. No rows are deleted: the old heap's files are set aside. The need for a
 * {@link Refill} is recorded first and the witness is moved last, so after an interrupted reset the node refuses to
 * serve.
 */
public final class HeapReset {
    /** The JVM options with which a node may start after a reset, if it has replicas. */
    public static final String OUT_OF_SERVICE = Refill.OUT_OF_SERVICE;
    /** The JVM option with which a node may start after a reset, if it has no replicas. */
    public static final String SERVE_INCOMPLETE = "-D" + Refill.SERVE_INCOMPLETE + "=true";
    /** The JVM option with which a node resets a lost heap and refills itself, as under {@code when_lost: refill}. */
    public static final String UNATTENDED = "-D" + Refill.UNATTENDED + "=true";

    private static final DateTimeFormatter TAG = DateTimeFormatter.ofPattern(
                    "'before-reset-'yyyyMMdd'T'HHmmss.SSS", Locale.ROOT)
            .withZone(ZoneOffset.UTC);

    private HeapReset() {}

    /**
     * Returns the folders into which files were set aside.
     *
     * @throws HeapException if the heap is in use, before anything has changed
     */
    public static List<Path> run(String configuration, HeapPath heap, List<Path> dataDirectories) {
        HeapRecords records = new HeapRecords(configuration, dataDirectories);
        String tag = tag();
        List<Path> folders = new ArrayList<>();
        // If the data directories have no record of the heap, they were wiped or restored as a whole, so the reset
        // loses no rows and needs no refill. The exception is a table folder with a FolderMark, which shows that only
        // the records were lost.
        List<String> known = HeapRecords.known(dataDirectories);
        boolean isKnown = known.contains(configuration)
                || (known.isEmpty() && dataDirectories.stream().anyMatch(FolderMark::isInAnyTableOf));
        HeapRemoval.setAside(heap, tag, isKnown && !records.holdsOnlyCopies() ? records::requireRefill : () -> {})
                .ifPresent(folders::add);
        records.setAside(tag).ifPresent(folders::add);
        return folders;
    }

    static String tag() {
        return TAG.format(Instant.now());
    }
}
