package io.cassandrapmem.node.disk;

import com.google.common.collect.Iterables;
import io.cassandrapmem.node.disk.LedgerText.Field;
import java.util.Set;

/**
 * The SSTables and generations that are removed from a table in one step, by their names in the table's
 * {@link FileLedger}. The sets are not copied, so the caller must not change them afterwards.
 */
public final class Discards {
    final Set<String> sstables;
    final Set<String> generations;

    public Discards(Set<String> sstables, Set<String> generations) {
        this.sstables = sstables;
        this.generations = generations;
    }

    /** Parses the part of a ledger's {@code view} line that follows the view's id. */
    static Discards parse(String line) {
        String name = line.substring(line.indexOf(' ') + 1);
        return line.startsWith(Field.DISCARDED + " ")
                ? new Discards(Set.of(name), Set.of())
                : new Discards(Set.of(), Set.of(name));
    }

    /**
     * Returns the values of the {@code view} lines that record these discards in the ledger of the view's base table.
     *
     * @param view the table id of the view
     */
    Iterable<String> lines(Object view) {
        return Iterables.concat(
                Iterables.transform(sstables, name -> view + " " + Field.DISCARDED + " " + name),
                Iterables.transform(generations, name -> view + " " + Field.TRUNCATED + " " + name));
    }
}
