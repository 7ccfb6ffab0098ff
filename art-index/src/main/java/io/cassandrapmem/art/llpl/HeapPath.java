package io.cassandrapmem.art.llpl;

import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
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

/** Where a heap lies, or will: a directory of segment files or a devdax device. Looking changes nothing. */
public final class HeapPath {
    private static final Pattern SEGMENT = Pattern.compile("segment-(\\d{4,9})");
    /** tmpfs, ramfs and hugetlbfs. */
    private static final Set<Long> MEMORY_FILE_SYSTEMS = Set.of(0x01021994L, 0x858458f6L, 0x958458f6L);

    private final Path path;

    public HeapPath(Path path) {
        this.path = path.toAbsolutePath().normalize();
    }

    public Path path() {
        return path;
    }

    /** Detects the medium, and checks that a heap can be written there and that all its segments lie on that medium. */
    public MediumKind kind() {
        if (isDevice()) {
            return deviceKind();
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
        // Under the mount option dax=inode, each file keeps the mode that its directory had when it was made.
        for (Path segment : presentSegments().values()) {
            if (Linux.mapsDirectly(segment) != direct) {
                throw mixed(segment, !direct);
            }
        }
        return direct ? MediumKind.DAX : MediumKind.FILE;
    }

    /** Whether its files are, or would be, the machine's own memory. */
    public boolean isInMemory() {
        return !isDevice() && MEMORY_FILE_SYSTEMS.contains(Linux.fileSystemType(nearestExisting()));
    }

    /** The path itself, or the directory under which it would be made. */
    public Path nearestExisting() {
        Path existing = path;
        while (!Files.exists(existing)) {
            existing = requireNonNull(existing.getParent());
        }
        return existing;
    }

    /** The segment files in order, which must be numbered from zero without a gap. */
    public List<Path> segments() {
        NavigableMap<Integer, Path> present = presentSegments();
        for (int number = 0; number < present.size(); number++) {
            if (!present.containsKey(number)) {
                throw missing(segment(number));
            }
        }
        return List.copyOf(present.values());
    }

    /** The segment files by number, with any gaps. */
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

    /** Whether the directory has a first segment, without which the others are nothing. */
    public boolean holdsHeap() {
        return Files.exists(segment(0));
    }

    /** The size of the segment files together. */
    public long sizeBytes() {
        return segments().stream().mapToLong(file -> file.toFile().length()).sum();
    }

    public boolean isDevice() {
        return path.toString().startsWith("/dev/dax");
    }

    Path segment(int number) {
        return path.resolve(String.format(Locale.ROOT, "segment-%04d", number));
    }

    /** Each has a name of its own, because LLPL goes on knowing an open pool by the name that it was made under. */
    Path unfinishedSegment(int number) {
        return Path.of(segment(number) + ".new");
    }

    Path log() {
        return path.resolve("log");
    }

    Path segmentAfter(Path segment) {
        return segment(numberOf(segment) + 1);
    }

    /** Locks the directory until the descriptor is closed. */
    Linux.Descriptor lock() {
        Linux.Descriptor directory = Linux.open(path);
        if (!directory.tryLock()) {
            directory.close();
            throw new HeapException(
                    "The heap in " + path + " is in use by another process. Stop that one, or name another directory.");
        }
        return directory;
    }

    /** @param direct whether the segment is mapped directly, which the rest of the heap then is not */
    HeapException mixed(Path segment, boolean direct) {
        return new HeapException(
                segment + (direct ? " is" : " is not") + " mapped directly (DAX), unlike the other or the"
                        + " future files of the heap, and a heap makes all of its writes durable in one way. With the node stopped,"
                        + " mount the file system with -o dax=always, or give " + path
                        + " and each file in it the same `chattr +x` or `chattr -x`.");
    }

    /** A file that cannot be opened is not damaged, but one that then cannot be read is. */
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

    /** Negative for a file that is no segment. */
    private static int numberOf(Path file) {
        Matcher name = SEGMENT.matcher(file.getFileName().toString());
        return name.matches() ? Integer.parseInt(name.group(1)) : -1;
    }

    /** A dax device is persistent if an NVDIMM bus provides it; otherwise it is volatile CXL or soft-reserved memory. */
    private MediumKind deviceKind() {
        try {
            Path node =
                    Path.of("/sys/bus/dax/devices").resolve(path.getFileName()).toRealPath();
            return node.toString().contains("/ndbus") ? MediumKind.DAX : MediumKind.MEMORY;
        } catch (IOException e) {
            throw new HeapException(
                    path + " is not a devdax device that the kernel knows. `daxctl list` shows those that are.", e);
        }
    }

    @Override
    public String toString() {
        return path.toString();
    }
}
