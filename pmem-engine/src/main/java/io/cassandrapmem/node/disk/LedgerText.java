package io.cassandrapmem.node.disk;

import com.google.common.base.Enums;
import com.google.common.base.Splitter;
import com.google.common.collect.SetMultimap;
import com.google.common.collect.TreeMultimap;
import io.cassandrapmem.art.HeapException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The content of a {@link FileLedger}'s file. Each line is a key, a space and a value.
 *
 * <pre>
 * table KEYSPACE.NAME     the table
 * heap NAME               the memtable configuration of the table's heap
 * folder PATH             the table's folder, relative to each data directory
 * mark MARK               the {@link FolderMark} that the table's folders have
 * newest ID               no SSTable had a higher id when the file was written
 * own ID                  for each SSTable up to the newest id that may be in the table's folders
 * manifest yes            one of the table's folders held a snapshot's manifest
 * orphaned NAME           for each SSTable of a dropped table that is not in a snapshot yet
 * discarded NAME          for each SSTable that has left the table, and may not have been deleted yet
 * truncated NUMBER HEAP   for each generation that a TRUNCATE has ended, and that may not have been retired yet
 * view ID LINE            a discarded or truncated line that the ledger of the view with that id may still lack
 * </pre>
 *
 * <p>Not thread-safe: one thread builds an instance. Once the ledger has published the instance, it is only read.
 */
final class LedgerText {
    /** The key of a line. */
    enum Field {
        TABLE,
        HEAP,
        FOLDER,
        MARK,
        NEWEST,
        OWN,
        MANIFEST,
        ORPHANED,
        DISCARDED,
        TRUNCATED,
        VIEW;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    private final SetMultimap<Field, String> lines = TreeMultimap.create();

    static LedgerText read(Path file) {
        LedgerText text = new LedgerText();
        DurableFile.read(file).orElse("").lines().forEach(line -> {
            List<String> words = Splitter.on(' ').limit(2).splitToList(line);
            Field key = Enums.getIfPresent(Field.class, words.get(0).toUpperCase(Locale.ROOT))
                    .orNull();
            if (key == null || words.size() < 2) {
                throw new HeapException(
                        file + " is damaged. Delete it, start the node, and repair the table with that id.");
            }
            text.lines.put(key, words.get(1));
        });
        return text;
    }

    boolean isEmpty() {
        return lines.isEmpty();
    }

    Optional<String> first(Field key) {
        return lines.get(key).stream().findFirst();
    }

    boolean has(Field key, String value) {
        return lines.containsEntry(key, value);
    }

    Set<String> all(Field key) {
        return Set.copyOf(lines.get(key));
    }

    LedgerText add(Field key, Iterable<?> values) {
        values.forEach(value -> lines.put(key, value.toString()));
        return this;
    }

    @Override
    public String toString() {
        return lines.entries().stream()
                .map(line -> line.getKey() + " " + line.getValue() + "\n")
                .collect(Collectors.joining());
    }
}
