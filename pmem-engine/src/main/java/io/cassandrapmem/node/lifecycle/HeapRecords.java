package io.cassandrapmem.node.lifecycle;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Witness;
import io.cassandrapmem.node.disk.DurableFile;
import io.cassandrapmem.node.disk.FileLedger;
import io.cassandrapmem.storage.store.Store;
import java.io.IOException;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.utils.SyncUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The files in which a node's data directory records one of the node's heaps. They are in the folder
 * {@code pmem-heaps}, which is not a valid keyspace name. NAME is the URL-encoded name of the memtable configuration.
 *
 * <ul>
 *   <li>{@code NAME.witness}: the heap's id and counter, and a checksum of both.
 *   <li>{@code NAME-holds-rows.db}, the marker: exists while the heap holds a table. Cassandra without the overlay
 *       mistakes the marker for an unreadable SSTable and refuses to start, instead of serving the table as empty.
 *   <li>{@code NAME.saved}: a folder with the {@link SavedHeap}.
 *   <li>{@code NAME.refill}: exists from a {@link HeapReset} until the node has joined the ring again, and lists the
 *       tables that lack rows.
 *   <li>{@code NAME.reset}: exists from a reset until the SSTables of the heap's tables have been set aside.
 *   <li>{@code NAME.replicated}: exists while the keyspace of each of the heap's tables has other replicas.
 *   <li>{@code NAME.disk-copy}: exists if the heap was last opened with {@code disk_copy: true}.
 *   <li>{@code NAME.replace}: asks the next start for a {@link HeapReplacement}.
 *   <li>{@code NAME.replaced}: the ids of the heaps that have been replaced, so that they are not taken for another
 *       node's.
 * </ul>
 *
 * <p>This object is immutable and has no lock; all state is in the files. In a running node each file has one writer at
 * a time: the heap writes the witness, the {@link Store} writes the marker, and {@link Refill} writes the files
 * of a reset and of replication.
 */
final class HeapRecords implements Witness, Store.Occupancy {
    private static final Logger LOG = LoggerFactory.getLogger(HeapRecords.class);
    private static final String FOLDER = "pmem-heaps";
    private static final String MARKER_SUFFIX = "-holds-rows.db";
    private static final String WITNESS_SUFFIX = ".witness";
    private static final String REFILL_SUFFIX = ".refill";
    private static final String REPLACED_SUFFIX = ".replaced";
    private static final int MOST_REPLACED = 100;
    private static final String REFILL_TEXT =
            "The heap was reset. Until the node has joined the ring again, it starts only out of service.\n";
    private static final String REFILL_LIST = "The tables that lack rows:";
    private static final Pattern TESTIMONY =
            Pattern.compile("(heap ([0-9a-f]{1,12}) count (\\d{1,15})) check ([0-9a-f]{1,8})\\s*");

    private final String name;
    private final Path witness;
    private final Path marker;
    private final Path saved;
    private final Path refill;
    private final Path reset;
    private final Path replicated;
    private final Path diskCopy;
    private final Path replace;
    private final Path replaced;

    HeapRecords(String name, List<Path> dataDirectories) {
        this.name = name;
        String stem = URLEncoder.encode(name, UTF_8);
        this.witness = dataDirectories.stream()
                .map(directory -> directory.resolve(FOLDER).resolve(stem + WITNESS_SUFFIX))
                .max(Comparator.comparing(file -> Stream.of(WITNESS_SUFFIX, REFILL_SUFFIX, REPLACED_SUFFIX)
                        .anyMatch(suffix -> Files.exists(file.resolveSibling(stem + suffix)))))
                .orElseThrow();
        this.marker = witness.resolveSibling(stem + MARKER_SUFFIX);
        this.saved = witness.resolveSibling(stem + ".saved");
        this.refill = witness.resolveSibling(stem + REFILL_SUFFIX);
        this.reset = witness.resolveSibling(stem + ".reset");
        this.replicated = witness.resolveSibling(stem + ".replicated");
        this.diskCopy = witness.resolveSibling(stem + ".disk-copy");
        this.replace = witness.resolveSibling(stem + ".replace");
        this.replaced = witness.resolveSibling(stem + REPLACED_SUFFIX);
    }

    /**
     * Returns the path of a file in {@code pmem-heaps}: the existing file if there is one, and otherwise the path in
     * the first data directory. Searches all the data directories, because their configured order may change.
     */
    static Path locate(String fileName, List<Path> dataDirectories) {
        return dataDirectories.stream()
                .map(directory -> directory.resolve(FOLDER).resolve(fileName))
                .max(Comparator.comparing(file -> Files.exists(file)))
                .orElseThrow();
    }

    Path savedHeap() {
        return saved;
    }

    static boolean isMarker(Path file) {
        return file.toString().endsWith(MARKER_SUFFIX)
                && file.endsWith(Path.of(FOLDER).resolve(file.getFileName()));
    }

    /** The names of the configurations whose heaps hold rows. */
    static List<String> occupied(List<Path> dataDirectories) {
        return namesWith(MARKER_SUFFIX, dataDirectories).collect(Collectors.toList());
    }

    /** The names of the configurations that have had a heap. */
    static List<String> known(List<Path> dataDirectories) {
        return Stream.of(WITNESS_SUFFIX, MARKER_SUFFIX, REFILL_SUFFIX)
                .flatMap(suffix -> namesWith(suffix, dataDirectories))
                .distinct()
                .sorted()
                .collect(Collectors.toList());
    }

    /** The tables that have a {@link FileLedger}. */
    static List<TableId> tablesWithLedger(List<Path> dataDirectories) {
        return namesWith(FileLedger.SUFFIX, dataDirectories)
                .map(TableId::fromString)
                .collect(Collectors.toList());
    }

    static Stream<Path> folders(List<Path> dataDirectories) {
        return dataDirectories.stream()
                .map(directory -> directory.resolve(FOLDER))
                .filter(Files::isDirectory);
    }

    private static Stream<String> namesWith(String suffix, List<Path> dataDirectories) {
        return folders(dataDirectories)
                .flatMap(folder -> Stream.of(new File(folder).listUnchecked()))
                .map(File::name)
                .filter(file -> file.endsWith(suffix))
                .map(file -> URLDecoder.decode(file.substring(0, file.length() - suffix.length()), UTF_8));
    }

    /** Whether the heap holds the only copy of any rows. */
    boolean holdsRows() {
        return Files.exists(marker);
    }

    /** Whether every row of the heap is known to be in the commit log or in SSTables too. */
    boolean holdsOnlyCopies() {
        return Files.exists(diskCopy) && !holdsRows();
    }

    void setDiskCopy(boolean isOn) {
        setExists(diskCopy, isOn);
    }

    boolean wasReplicated() {
        return Files.exists(replicated);
    }

    void setReplicated(boolean isReplicated) {
        setExists(replicated, isReplicated);
    }

    private static void setExists(Path file, boolean exists) {
        if (exists && !Files.exists(file)) {
            DurableFile.replace(file, "");
        } else if (!exists && Files.exists(file)) {
            DurableFile.delete(file);
        }
    }

    boolean hasHadHeap() {
        return Files.exists(witness) || Files.exists(replaced);
    }

    void requestReplacement() {
        DurableFile.replace(replace, "");
    }

    boolean isReplacementRequested() {
        return Files.exists(replace);
    }

    boolean hasReplaced(long heapId) {
        return DurableFile.read(replaced).orElse("").lines().anyMatch(Long.toHexString(heapId)::equals);
    }

    /** Makes the node forget a heap that has been deleted, apart from the heap's id. */
    void forgetReplaced() {
        Stream<String> id =
                DurableFile.read(witness)
                        .map(TESTIMONY::matcher)
                        .filter(Matcher::matches)
                        .map(line -> line.group(2))
                        .stream();
        DurableFile.replace(
                replaced,
                Stream.concat(id, DurableFile.read(replaced).orElse("").lines())
                        .limit(MOST_REPLACED)
                        .map(line -> line + "\n")
                        .collect(Collectors.joining()));
        DurableFile.delete(witness);
        DurableFile.delete(replace);
    }

    void requireRefill() {
        DurableFile.replace(refill, REFILL_TEXT);
        DurableFile.replace(
                reset, "The heap was reset. The next start turns the SSTables of its tables into a snapshot.\n");
    }

    boolean awaitsRefill() {
        return Files.exists(refill);
    }

    /** Returns the tables that lack rows, or empty if no start since the reset has listed them yet. */
    Optional<Set<TableId>> tablesToRefill() {
        List<String> lines = DurableFile.read(refill).orElse("").lines().collect(Collectors.toList());
        int list = lines.indexOf(REFILL_LIST);
        return list < 0
                ? Optional.empty()
                : Optional.of(
                        lines.stream().skip(list + 1L).map(TableId::fromString).collect(Collectors.toSet()));
    }

    void setTablesToRefill(Set<TableId> tables) {
        DurableFile.replace(
                refill,
                REFILL_TEXT + REFILL_LIST + "\n"
                        + tables.stream().map(id -> id + "\n").collect(Collectors.joining()));
    }

    void refilled() {
        DurableFile.delete(refill);
    }

    boolean hasSSTablesFromBeforeReset() {
        return Files.exists(reset);
    }

    void sstablesSetAside() {
        DurableFile.delete(reset);
    }

    /**
     * Makes the node forget the heap: moves the witness and the saved copy to a subfolder, and deletes the marker.
     *
     * @return the subfolder, or empty if there was neither a witness nor a saved copy to move
     */
    Optional<Path> setAside(String folderName) {
        Path folder = witness.resolveSibling(folderName);
        try {
            for (Path file : List.of(saved, witness)) {
                if (Files.exists(file)) {
                    Files.createDirectories(folder);
                    Files.move(file, folder.resolve(file.getFileName()), StandardCopyOption.ATOMIC_MOVE);
                    SyncUtil.trySyncDir(new File(folder));
                }
            }
        } catch (IOException e) {
            throw new HeapException("Cannot move the heap's records to " + folder + ": " + e, e);
        }
        DurableFile.delete(marker);
        return Optional.of(folder).filter(Files::isDirectory);
    }

    @Override
    public Optional<Testimony> read() {
        return DurableFile.read(witness).map(text -> {
            Matcher line = TESTIMONY.matcher(text);
            if (!line.matches() || !line.group(4).equals(checksum(line.group(1)))) {
                throw new HeapException(witness
                        + " is damaged, so the heap cannot be told from a stale copy. Restore it, or save the rows with"
                        + " `pmemtool export` and start empty (`pmemtool reset`).");
            }
            return new Testimony(Long.parseLong(line.group(2), 16), Long.parseLong(line.group(3)));
        });
    }

    @Override
    public void write(Testimony testimony) {
        String facts = "heap " + Long.toHexString(testimony.heapId) + " count " + testimony.counter;
        DurableFile.replace(witness, facts + " check " + checksum(facts) + "\n");
    }

    @Override
    public String location() {
        return witness.toString();
    }

    @Override
    public void set(boolean occupied) {
        if (!occupied) {
            DurableFile.delete(marker);
        } else if (!Files.exists(marker)) {
            writeMarker();
        }
    }

    /**
     * Creates the marker. The first write to an empty heap cannot proceed without it. Only the marker's name matters,
     * so if the explanatory text cannot be written, an empty file is created, which a full disk still accepts.
     */
    private void writeMarker() {
        try {
            DurableFile.replace(
                    marker,
                    "The pmem heap of memtable configuration '" + name + "' holds rows of this node.\n"
                            + "This file keeps Cassandra from starting without the pmem overlay and engine, which would serve those tables as empty.\n"
                            + "It goes away by itself once every table has been altered to another memtable.\n");
        } catch (HeapException e) {
            LOG.warn("Leaving the explanation out. {}", e.getMessage());
            DurableFile.replace(marker, "");
        }
    }

    private static String checksum(String facts) {
        return Long.toHexString(Hashing.crc32c().hashString(facts, UTF_8).padToLong());
    }
}
