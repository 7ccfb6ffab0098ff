package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.LogFile;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * The log as an ordinary file. It avoids channels, which an interrupt of any one writer would close for all. {@link #resize}
 * opens every descriptor that commits need, so that a process which later runs out of them can still commit.
 */
final class SyncedLogFile implements LogFile, AutoCloseable {
    private static final int ZEROS_BYTES = 1 << 20;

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
        if (sizeBytes != sizeBytes()) {
            replace(sizeBytes);
        }
        // Also when the size was right: the process that wrote the file may have died before it came this far.
        if (sizeBytes > 0) {
            io("open", this::file);
            descriptor().sync();
        }
        Linux.sync(path.resolveSibling("."));
    }

    private void replace(long sizeBytes) {
        close();
        io("resize", () -> {
            Files.deleteIfExists(path);
            // Written rather than fallocated: a sync of blocks that were never written also syncs metadata.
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
