package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;

/** Lists, copies and deletes files. The listings tolerate a running node that deletes files at the same time. */
final class Folders {
    private Folders() {}

    static Path createIn(Path parent) {
        try {
            return Files.createTempDirectory(Files.createDirectories(parent), "cassandra-pmem-test-");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static List<Path> filesUnder(Path folder) {
        return childrenFirst(folder.toFile())
                .filter(File::isFile)
                .map(File::toPath)
                .sorted()
                .toList();
    }

    /** Returns the folder, and all files and folders under it. */
    static List<Path> pathsUnder(Path folder) {
        return childrenFirst(folder.toFile()).map(File::toPath).toList();
    }

    static boolean contains(Path file, String asciiText) {
        try {
            return Files.readString(file, StandardCharsets.ISO_8859_1).contains(asciiText);
        } catch (NoSuchFileException deletedMeanwhile) {
            return false;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Inverts one byte in each copy of a value that a file holds. The value must have at least 232 bytes. */
    static void damage(Path path, ByteBuffer value) throws IOException {
        damage(path, new String(value.array(), 200, 32, StandardCharsets.ISO_8859_1));
    }

    /** Inverts the first byte of each occurrence of {@code part}, whose characters stand for bytes. */
    static void damage(Path path, String part) throws IOException {
        String content = Files.readString(path, StandardCharsets.ISO_8859_1);
        assertThat(content.contains(part)).as("%s holds the value", path).isTrue();
        try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "rw")) {
            for (int offset = content.indexOf(part); offset >= 0; offset = content.indexOf(part, offset + 1)) {
                file.seek(offset);
                file.write(~part.charAt(0));
            }
        }
    }

    static long checksum(Path file) {
        try (CheckedInputStream in = new CheckedInputStream(Files.newInputStream(file), new CRC32C())) {
            in.transferTo(OutputStream.nullOutputStream());
            return in.getChecksum().getValue();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Copies a file or a folder, also between file systems. Existing files are overwritten. */
    static void copy(Path from, Path to) throws IOException {
        try (Stream<Path> paths = Files.walk(from)) {
            for (Path file : paths.filter(Files::isRegularFile).toList()) {
                Path target = to.resolve(from.relativize(file).toString());
                Files.createDirectories(target.getParent());
                Files.copy(file, target, StandardCopyOption.REPLACE_EXISTING);
            }
        }
    }

    static void delete(Path folder) {
        try {
            for (File file : childrenFirst(folder.toFile()).toList()) {
                Files.deleteIfExists(file.toPath());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Unlike {@code Files.walk}, this does not throw if a file is deleted during the listing. */
    private static Stream<File> childrenFirst(File file) {
        File[] children = Files.isSymbolicLink(file.toPath()) ? null : file.listFiles();
        return Stream.concat(
                Stream.ofNullable(children).flatMap(Stream::of).flatMap(Folders::childrenFirst), Stream.of(file));
    }
}
