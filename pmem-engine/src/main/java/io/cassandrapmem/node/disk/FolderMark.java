package io.cassandrapmem.node.disk;

import com.google.common.base.Splitter;
import com.google.common.collect.Streams;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;

/**
 * The file {@code pmem-folder.txt} in each folder of a table in a heap. A copy of the data directory contains this
 * file, but a snapshot does not. So a folder without the mark that the table's {@link FileLedger} expects has been
 * replaced, typically by a restore.
 *
 * <p>The file's last line is either {@code mark NEW after OLD} or an operator's {@link Choice}. Each run of the node
 * makes a new mark, and writes it to this file before it writes it to the ledger. After a crash between the two writes
 * the ledger still has OLD, so either value counts as a match. Instances are immutable.
 */
public final class FolderMark {
    public static final String FILE_NAME = "pmem-folder.txt";

    private static final String EXPLANATION =
            "This table keeps rows in a pmem heap. Move or copy this file with the folder.\n"
                    + "A node that finds other SSTables here, and not this file, takes them for a restored backup.\n";

    /** An operator's instruction for SSTables that were put in a table's folder by hand. */
    public enum Choice {
        /** The SSTables replace the table's rows in the heap. */
        REPLACE,
        /** The SSTables are added to the table's rows in the heap. */
        MERGE;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    private final String line;

    private FolderMark(String line) {
        this.line = line;
    }

    /** Records a choice for the next start. */
    public static void choose(Path folder, Choice choice) {
        write(folder, choice.toString());
    }

    public static boolean isInAnyTableOf(Path dataDirectory) {
        try {
            return StrictFiles.tableFolders(dataDirectory).stream()
                    .anyMatch(table -> Files.exists(table.resolve(FILE_NAME)));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static Optional<FolderMark> in(Path folder) {
        return DurableFile.read(folder.resolve(FILE_NAME))
                .map(text -> new FolderMark(
                        Streams.findLast(text.strip().lines()).orElse("").strip()));
    }

    static void place(Path folder, String mark, String previous) {
        write(folder, "mark " + mark + " after " + previous);
    }

    static void remove(Path folder) {
        DurableFile.delete(folder.resolve(FILE_NAME));
    }

    boolean matches(String mark) {
        return Splitter.on(' ').splitToList(line).contains(mark);
    }

    boolean isChoice() {
        return is(Choice.REPLACE) || is(Choice.MERGE);
    }

    boolean is(Choice choice) {
        return line.equals(choice.toString());
    }

    private static void write(Path folder, String line) {
        DurableFile.replace(folder.resolve(FILE_NAME), EXPLANATION + line + "\n");
    }
}
