package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.LogFile;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The log as an ordinary file. It does not use a {@code FileChannel}, because an interrupt of one writer would close
 * the channel for all writers. {@link #resize} opens every descriptor that commits need, so a process that later runs
 * out of descriptors can still commit.
 *
 * <p>Not thread-safe. Recovery uses the log while the heap opens. After that, only the thread that currently leads the
 * journal's group commit uses it, until the medium is closed.
 */
final class SyncedLogFile implements LogFile, AutoCloseable {
    private static final int ZEROS_BYTES = 1 << 20;
    /** The log holds rows, so it gets the mode that PMDK gives the segments. */
    private static final Set<PosixFilePermission> MODE = PosixFilePermissions.fromString("rw-------");

    private final Path path;
    private final boolean writable;
    private @Nullable RandomAccessFile file;
    private Linux.@Nullable Descriptor descriptor;

    SyncedLogFile(Path path, boolean writable) {
        this.path = path;
        this.writable = writable;
    }

    @Override
    public String location() {
        return path.toString();
    }

    @Override
    public long sizeBytes() {
        return path.toFile().length();
    }

    @Override
    public void resize(long sizeBytes) {
        assert writable : "the log is open only to be read";
        if (sizeBytes != sizeBytes()) {
            replace(sizeBytes);
        }
        // Sync even if the size was already right: the process that wrote the file may have died before syncing it.
        if (sizeBytes > 0) {
            // An earlier release or a copy may have left the log readable by others.
            io("set the mode of", () -> Files.setPosixFilePermissions(path, MODE));
            io("open", this::file);
            descriptor().sync();
        }
        Linux.sync(path.resolveSibling("."));
    }

    private void replace(long sizeBytes) {
        close();
        io("resize", () -> {
            Files.deleteIfExists(path);
            if (sizeBytes > 0) {
                Files.createFile(path, PosixFilePermissions.asFileAttribute(MODE));
            }
            // Write zeros instead of calling fallocate: the first sync of a block that was allocated but never written
            // also has to sync file system metadata.
            byte[] zeros = new byte[ZEROS_BYTES];
            for (long left = sizeBytes; left > 0; left -= zeros.length) {
                file().write(zeros, 0, (int) Math.min(left, zeros.length));
            }
        });
    }

    @Override
    public void read(long position, byte[] into, int offset, int length) {
        try {
            file().seek(position);
            file().readFully(into, offset, length);
        } catch (IOException e) {
            throw HeapPath.unreadable(path, e);
        }
    }

    @Override
    public void write(long position, byte[] from, int offset, int length) {
        io("write", () -> {
            file().seek(position);
            file().write(from, offset, length);
        });
    }

    @Override
    public void sync() {
        descriptor().syncData();
    }

    @Override
    public void close() {
        if (descriptor != null) {
            descriptor.close();
            descriptor = null;
        }
        if (file != null) {
            io("close", file::close);
            file = null;
        }
    }

    private Linux.Descriptor descriptor() {
        if (descriptor == null) {
            descriptor = Linux.open(path);
        }
        return descriptor;
    }

    private RandomAccessFile file() throws IOException {
        if (file == null) {
            file = new RandomAccessFile(path.toFile(), writable ? "rw" : "r");
        }
        return file;
    }

    private void io(String action, Io io) {
        try {
            io.run();
        } catch (IOException e) {
            throw new HeapException("Cannot " + action + " " + path + ": " + e.getMessage() + ".", e);
        }
    }

    private interface Io {
        void run() throws IOException;
    }
}
