package io.cassandrapmem.art.llpl;

import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapRefusedException;
import io.cassandrapmem.art.medium.MediumKind;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The location of an existing or future heap: a directory of segment files, or a devdax device. Immutable. None of its
 * queries changes a file.
 */
public final class HeapPath {
    private static final Pattern SEGMENT = Pattern.compile("segment-(\\d{4,9})");
    /** The magic numbers of tmpfs, ramfs and hugetlbfs. */
    private static final Set<Long> MEMORY_FILE_SYSTEMS = Set.of(0x01021994L, 0x858458f6L, 0x958458f6L);

    private final Path path;

    public HeapPath(Path path) {
        this.path = path.toAbsolutePath().normalize();
    }

    public Path path() {
        return path;
    }

    /**
     * Detects the kind of medium. For a directory, also checks that a heap can be written there, and that existing
     * segments are mapped in the same way as new files would be.
     */
    public MediumKind kind() {
        if (isDevice()) {
            Devdax device = new Devdax(path);
            device.requireAccess();
            return device.isPersistent() ? MediumKind.DAX : MediumKind.MEMORY;
        }
        Path existing = nearestExisting();
        if (!Files.isDirectory(existing) || !Files.isWritable(existing)) {
            throw new HeapException("Cannot keep a heap in " + path + ": " + existing
                    + (Files.isDirectory(existing) ? " is not writable" : " is not a directory")
                    + ". Name a directory that user "
                    + System.getProperty("user.name") + " can write to.");
        }
        if (isInMemory()) {
            return MediumKind.MEMORY;
        }
        boolean direct = Linux.newFilesMapDirectly(existing);
        // Under the mount option dax=inode, each file keeps the mode that its directory had when the file was created.
        for (Path segment : presentSegments().values()) {
            if (Linux.mapsDirectly(segment) != direct) {
                throw mixed(segment, !direct);
            }
        }
        return direct ? MediumKind.DAX : MediumKind.FILE;
    }

    /** Returns whether the heap's files are, or would be, on a file system in the machine's memory, such as tmpfs. */
    public boolean isInMemory() {
        return !isDevice() && MEMORY_FILE_SYSTEMS.contains(Linux.fileSystemType(nearestExisting()));
    }

    /** Returns the path if it exists, or else its nearest existing ancestor. */
    public Path nearestExisting() {
        Path existing = path;
        while (!Files.exists(existing)) {
            existing = requireNonNull(existing.getParent());
        }
        return existing;
    }

    /**
     * Returns the segment files in order.
     *
     * @throws HeapDamagedException if they are not numbered from 0 without a gap
     */
    public List<Path> segments() {
        NavigableMap<Integer, Path> present = presentSegments();
        for (int number = 0; number < present.size(); number++) {
            if (!present.containsKey(number)) {
                throw missing(segment(number));
            }
        }
        return List.copyOf(present.values());
    }

    /** Returns the segment files that exist, by number. The numbers may have gaps. */
    public NavigableMap<Integer, Path> presentSegments() {
        NavigableMap<Integer, Path> present = new TreeMap<>();
        if (Files.isDirectory(path)) {
            try (Stream<Path> files = Files.list(path)) {
                files.filter(file -> numberOf(file) >= 0).forEach(file -> present.put(numberOf(file), file));
            } catch (IOException e) {
                throw new HeapException("Cannot list " + path + ": " + e, e);
            }
        }
        return present;
    }

    /** Returns whether the directory has a first segment. Other segments without the first do not count as a heap. */
    public boolean holdsHeap() {
        return Files.exists(segment(0));
    }

    /** Returns the total size of the segment files. */
    public long sizeBytes() {
        return segments().stream().mapToLong(file -> file.toFile().length()).sum();
    }

    public boolean isDevice() {
        return path.toString().startsWith("/dev/dax");
    }

    Path segment(int number) {
        return path.resolve(String.format(Locale.ROOT, "segment-%04d", number));
    }

    /**
     * Returns the name that a segment has while it is being created. The name differs for each segment, because LLPL
     * keeps identifying an open pool by the name under which it was created.
     */
    Path unfinishedSegment(int number) {
        return Path.of(segment(number) + ".new");
    }

    Path log() {
        return path.resolve("log");
    }

    Path segmentAfter(Path segment) {
        return segment(numberOf(segment) + 1);
    }

    /** Locks the directory until the returned descriptor is closed. Throws if the directory is already locked. */
    Linux.Descriptor lock() {
        Linux.Descriptor directory = Linux.open(path);
        if (!directory.tryLock()) {
            directory.close();
            throw inUse(path);
        }
        return directory;
    }

    static HeapRefusedException inUse(Path heap) {
        return new HeapRefusedException(
                "The heap in " + heap + " is in use by another process. Stop that one, or name another directory.");
    }

    /**
     * Returns the exception for a segment that is not mapped in the same way as the rest of the heap.
     *
     * @param direct true if the segment is mapped directly (DAX) and the rest of the heap is not; false for the reverse
     */
    HeapException mixed(Path segment, boolean direct) {
        return new HeapException(
                segment + (direct ? " is" : " is not") + " mapped directly (DAX), unlike the other or the"
                        + " future files of the heap, and a heap makes all of its writes durable in one way. With the node stopped,"
                        + " mount the file system with -o dax=always, or give " + path
                        + " and each file in it the same `chattr +x` or `chattr -x`.");
    }

    /**
     * Returns the exception for a failed read. A failure to open the file is not reported as damage, but a failure to
     * read the open file is.
     */
    static HeapException unreadable(Path file, IOException cause) {
        if (cause instanceof FileNotFoundException) {
            return new HeapException("Cannot read " + file + ": " + cause.getMessage(), cause);
        }
        HeapDamagedException damage =
                new HeapDamagedException(file.toString(), "the device cannot read it (" + cause + ")");
        damage.initCause(cause);
        return damage;
    }

    static HeapDamagedException missing(Path segment) {
        return new HeapDamagedException(segment.toString(), "the file is missing");
    }

    /** Returns the segment number in a file's name, or -1 if the file is not a segment. */
    private static int numberOf(Path file) {
        Matcher name = SEGMENT.matcher(file.getFileName().toString());
        return name.matches() ? Integer.parseInt(name.group(1)) : -1;
    }

    @Override
    public String toString() {
        return path.toString();
    }
}
