package io.cassandrapmem.tool;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.storage.partition.Salvager;
import java.util.HashSet;
import java.util.Set;
import org.apache.cassandra.schema.TableMetadata;

/** The damage found in a heap. Each distinct finding is printed once, when it is added. Not thread-safe. */
final class Findings {
    /** Bounds memory. Later findings are not remembered, and so may be printed twice. */
    private static final int MOST_REMEMBERED = 100_000;

    private final Console console;
    private final Set<String> seen = new HashSet<>();
    private long count;

    Findings(Console console) {
        this.console = console;
    }

    /** Adds a finding that belongs to no table. */
    void add(RuntimeException finding) {
        print("heap: " + describe(finding));
    }

    void add(String table, RuntimeException finding) {
        print(table + ": " + describe(finding));
    }

    /** Returns a listener for damage in a table's rows. It prints each finding with the rows that are lost. */
    Salvager.Losses of(TableMetadata table) {
        return (key, cause) -> {
            String finding = table + ": " + describe(cause);
            print(finding + " Lost: "
                    + (key == null
                            ? "one or more partitions."
                            : "rows of partition " + table.partitionKeyType.getString(key.getKey()) + "."));
            // The check of the structure finds the same damage later, and would print it again without the partition's
            // key.
            remember(finding);
        };
    }

    boolean isEmpty() {
        return count == 0;
    }

    @Override
    public String toString() {
        return count + (count == 1 ? " finding" : " findings");
    }

    private void print(String line) {
        if (!seen.contains(line)) {
            remember(line);
            count++;
            console.print(line);
        }
    }

    private void remember(String line) {
        if (seen.size() < MOST_REMEMBERED) {
            seen.add(line);
        }
    }

    private static String describe(RuntimeException finding) {
        return finding instanceof HeapDamagedException
                ? ((HeapDamagedException) finding).damage()
                : String.valueOf(finding.getMessage());
    }
}
