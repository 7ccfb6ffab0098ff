package io.cassandrapmem.art.llpl;

import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.MediumKind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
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

    /** Detects the medium, and checks that a heap can be written there. */
    public MediumKind kind() {
        if (isDevice()) {
            return deviceKind();
        }
        Path existing = path;
        while (!Files.exists(existing)) {
            existing = requireNonNull(existing.getParent());
        }
        if (!Files.isDirectory(existing) || !Files.isWritable(existing)) {
            throw new HeapException("Cannot keep a heap in " + path + ": " + existing
                    + (Files.isDirectory(existing) ? " is not writable" : " is not a directory")
                    + ". Name a directory that user "
                    + System.getProperty("user.name") + " can write to.");
        }
        if (MEMORY_FILE_SYSTEMS.contains(Linux.fileSystemType(existing))) {
            return MediumKind.MEMORY;
        }
        return Linux.mapsDirectly(existing) ? MediumKind.DAX : MediumKind.FILE;
    }

    /** The segment files in order, which must be numbered from zero without a gap. */
    public List<Path> segments() {
        if (!Files.isDirectory(path)) {
            return List.of();
        }
        int count;
        try (Stream<Path> files = Files.list(path)) {
            count = files.map(file -> SEGMENT.matcher(file.getFileName().toString()))
                    .filter(Matcher::matches)
                    .mapToInt(name -> Integer.parseInt(name.group(1)) + 1)
                    .max()
                    .orElse(0);
        } catch (IOException e) {
            throw new HeapException("Cannot list " + path + ": " + e, e);
        }
        List<Path> segments = new ArrayList<>();
        for (int number = 0; number < count; number++) {
            if (!Files.exists(segment(number))) {
                throw new HeapDamagedException(segment(number).toString(), "the file is missing");
            }
            segments.add(segment(number));
        }
        return segments;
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

    HeapException inUse() {
        return new HeapException(
                "The heap in " + path + " is in use by another process. Stop that one, or name another directory.");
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
