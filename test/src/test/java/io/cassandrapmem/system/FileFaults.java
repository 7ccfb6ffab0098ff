package io.cassandrapmem.system;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteOrder;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Makes the file operations of one node fail, through the library {@code faults.c}, which describes the fault model.
 * The state is in a mapped file: one test thread arms and lifts faults, and the node's threads count operations.
 */
final class FileFaults {
    private static final int ERROR = 0;
    private static final int LASTS = 4;
    private static final int SEEN = 8;
    private static final int SPARED = 12;
    private static final int FIRST = 16;
    private static final int FIRST_BYTES = 512;

    private final MappedByteBuffer control;
    private final Path folder;

    enum Kind {
        NO_SPACE(28),
        IO_ERROR(5),
        TOO_MANY_FILES(24),
        UNDELETABLE(1),
        STALL(-1),
        KILL(-2);

        static final List<Kind> ERRORS = List.of(NO_SPACE, IO_ERROR, TOO_MANY_FILES);

        private final int code;

        Kind(int code) {
            this.code = code;
        }
    }

    /**
     * Compiles the library, and makes every later start of the node preload it. The node's first start must be given
     * {@link #options}.
     */
    FileFaults(Node node, Path... watched) {
        folder = node.scratch().resolve("faults");
        // JNA bypasses LD_PRELOAD and looks functions up in libc itself, unless it finds another library named libc.
        Path library = folder.resolve("libc.so");
        try (FileChannel file = FileChannel.open(
                Files.createDirectories(folder).resolve("control"),
                StandardOpenOption.CREATE,
                StandardOpenOption.READ,
                StandardOpenOption.WRITE)) {
            control = file.map(FileChannel.MapMode.READ_WRITE, 0, FIRST + FIRST_BYTES);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        control.order(ByteOrder.nativeOrder());
        Script.compileLibrary("faults.c", library);
        node.startThrough(List.of(
                "env",
                "LD_PRELOAD=" + library,
                "FAULT_CONTROL=" + folder.resolve("control"),
                "FAULT_PATHS=" + Stream.of(watched).map(Path::toString).collect(Collectors.joining(":"))));
    }

    /** Returns the options of {@code scripts/node start} that the library needs, followed by {@code more}. */
    String[] options(String... more) {
        return Stream.concat(Stream.of("--jvm", "-Djna.library.path=" + folder), Stream.of(more))
                .toArray(String[]::new);
    }

    /**
     * Arms a fault. Only operations that can fail with the given kind of error are counted and affected.
     *
     * @param spared how many such operations succeed before the first failure
     * @param lasts whether all later such operations fail too, until {@link #lift}
     */
    void arm(Kind kind, int spared, boolean lasts) {
        control.putInt(SEEN, 0)
                .putInt(SPARED, spared)
                .putInt(LASTS, lasts ? 1 : 0)
                .put(FIRST, (byte) 0);
        control.putInt(ERROR, kind.code);
    }

    void lift() {
        control.putInt(ERROR, 0);
    }

    boolean isArmed() {
        return control.getInt(ERROR) != 0;
    }

    /** Returns how many operations that can fail with the armed error have been attempted since {@link #arm}. */
    int seen() {
        return control.getInt(SEEN);
    }

    boolean hasHit() {
        return seen() > control.getInt(SPARED);
    }

    /** Returns the name and path of the first operation that failed, or an empty string if none has failed. */
    String hit() {
        byte[] text = new byte[FIRST_BYTES];
        control.get(FIRST, text);
        return new String(text, StandardCharsets.UTF_8).split("\0", 2)[0];
    }
}
