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
 * Lets a stopped node start with an empty heap. It deletes no rows: the old files are set aside. The node's duty to
 * {@link Refill} is recorded first and the witness goes last, so a reset that is cut off leaves a node that does not serve.
 */
public final class HeapReset {
    /** The JVM options with which a node may start after a reset, if it has replicas. */
    public static final String OUT_OF_SERVICE = Refill.OUT_OF_SERVICE;
    /** And if it has none. */
    public static final String SERVE_INCOMPLETE = "-D" + Refill.SERVE_INCOMPLETE + "=true";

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
        // Data directories that know nothing of the heap were wiped or restored whole, and lose no row by this reset.
        // A marked folder shows that they have only lost their records.
        List<String> known = HeapRecords.known(dataDirectories);
        boolean isKnown = known.contains(configuration)
                || (known.isEmpty() && dataDirectories.stream().anyMatch(FolderMark::isInAnyTableOf));
        HeapRemoval.setAside(heap, tag, isKnown ? records::requireRefill : () -> {})
                .ifPresent(folders::add);
        records.setAside(tag).ifPresent(folders::add);
        return folders;
    }

    static String tag() {
        return TAG.format(Instant.now());
    }
}
