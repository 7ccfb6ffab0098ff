package io.cassandrapmem.tool;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.common.collect.Lists;
import io.cassandrapmem.cli.Refusal;
import java.util.List;
import java.util.stream.Collectors;

/** Names tables as {@code keyspace.table}, as the engine's MBean does. */
final class TableNames {
    static final String IN_A_HEAP = "tables in a heap without a disk copy";

    private TableNames() {}

    static String of(JsonNode figures) {
        return figures.path("keyspace_name").asText() + "."
                + figures.path("table_name").asText();
    }

    /**
     * Returns those of {@code tables} that the operands name.
     *
     * @param kind says in a refusal what {@code tables} are
     * @param operands nothing, a keyspace, a keyspace and some of its tables, or tables as {@code keyspace.table}
     */
    static List<String> select(List<String> tables, String kind, List<String> operands) {
        if (operands.isEmpty()) {
            return tables;
        }
        String first = operands.get(0);
        List<String> named = first.contains(".")
                ? operands
                : operands.size() > 1
                        ? Lists.transform(operands.subList(1, operands.size()), table -> first + "." + table)
                        : tables.stream()
                                .filter(table -> table.startsWith(first + "."))
                                .collect(Collectors.toList());
        if (named.isEmpty() || !tables.containsAll(named)) {
            throw new Refusal("'" + String.join(" ", operands) + "' names something other than " + kind + ", which are "
                    + (tables.isEmpty() ? "none" : String.join(", ", tables)) + ". See --help.");
        }
        return named.stream().distinct().collect(Collectors.toList());
    }
}
