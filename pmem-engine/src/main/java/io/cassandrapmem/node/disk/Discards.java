package io.cassandrapmem.node.disk;

import com.google.common.collect.Iterables;
import io.cassandrapmem.node.disk.LedgerText.Field;
import java.util.Set;

/** The SSTables and the generations that leave a table together, by the names that its {@link FileLedger} has for them. */
public final class Discards {
    final Set<String> sstables;
    final Set<String> generations;

    public Discards(Set<String> sstables, Set<String> generations) {
        this.sstables = sstables;
        this.generations = generations;
    }

    /** Reads the part of a {@code view} line that follows the view's id. */
    static Discards parse(String line) {
        String name = line.substring(line.indexOf(' ') + 1);
        return line.startsWith(Field.DISCARDED + " ")
                ? new Discards(Set.of(name), Set.of())
                : new Discards(Set.of(), Set.of(name));
    }

    /** The values of the {@code view} lines that stand for them in the ledger of a view's base table. */
    Iterable<String> lines(Object view) {
        return Iterables.concat(
                Iterables.transform(sstables, name -> view + " " + Field.DISCARDED + " " + name),
                Iterables.transform(generations, name -> view + " " + Field.TRUNCATED + " " + name));
    }
}
