package io.cassandrapmem.tool;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.common.collect.Streams;
import com.google.common.math.LongMath;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.config.Sizes;
import java.io.IOException;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.tools.nodetool.formatter.TableBuilder;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Has a running node estimate what tables would take in a heap, and derives the heap's size from that. */
@Command(
        name = "estimate",
        description = "Says what tables of a running node would take in a heap, and which size to set.")
final class EstimateCommand implements Action {
    private static final long SMALL_STEP_BYTES = 64L << 20;
    private static final long LARGE_STEP_BYTES = 1L << 30;

    @Mixin
    NodeAddress address;

    @Option(names = "--json", description = "Prints the figures as JSON.")
    boolean asJson;

    @Parameters(
            paramLabel = "[KEYSPACE [TABLE...]]",
            hideParamSyntax = true,
            description =
                    "The tables. With no TABLE, all of the keyspace's tables; with no KEYSPACE, all of your tables.")
    List<String> operands = new ArrayList<>();

    @Override
    public void run(Console console) throws IOException {
        ObjectMapper json = new ObjectMapper();
        ObjectNode estimate = json.createObjectNode();
        ArrayNode tables = estimate.putArray("tables");
        long otherBytes;
        try (RunningNode node = address.connect()) {
            List<String> names = TableNames.select(node.control.getUserTables(), "the node's tables", operands);
            names.forEach(name -> tables.add(json.<JsonNode>valueToTree(node.control.estimate(name))));
            otherBytes = Streams.stream(json.<JsonNode>valueToTree(node.control.getTableFigures()))
                    .filter(table -> !names.contains(TableNames.of(table)))
                    .mapToLong(table -> table.path("used_bytes").asLong())
                    .sum();
        }
        long sizeBytes = sizeFor(otherBytes
                + Streams.stream(tables)
                        .mapToLong(table -> table.path("heap_bytes").asLong())
                        .sum());
        estimate.put("other_tables_bytes", otherBytes)
                .put("size_bytes", sizeBytes)
                .put("size", Sizes.formatExactly(sizeBytes));
        if (asJson) {
            console.print(estimate.toPrettyString());
        } else {
            print(estimate, console);
        }
    }

    /**
     * A heap warns when three quarters are in use. Half as much again as the tables take keeps the heap below that,
     * and one more step covers the heap's log, its reserve and its partly filled pages.
     */
    static long sizeFor(long tableBytes) {
        long bytes = tableBytes * 3 / 2 + SMALL_STEP_BYTES;
        long step = bytes < 4 * LARGE_STEP_BYTES ? SMALL_STEP_BYTES : LARGE_STEP_BYTES;
        return LongMath.divide(bytes, step, RoundingMode.UP) * step;
    }

    private static void print(JsonNode estimate, Console console) {
        TableBuilder rows = new TableBuilder("  ");
        rows.add("Table", "SSTables", "In a heap");
        for (JsonNode table : estimate.path("tables")) {
            rows.add(
                    TableNames.of(table),
                    Sizes.format(table.path("sstable_bytes").asLong()),
                    Sizes.format(table.path("heap_bytes").asLong()),
                    table.hasNonNull("kept_in_sstables_because")
                            ? "would be kept in SSTables: "
                                    + table.path("kept_in_sstables_because").asText()
                            : " ");
        }
        console.print(rows);
        long otherBytes = estimate.path("other_tables_bytes").asLong();
        console.print("\nSet `size: " + estimate.path("size").asText() + "` or more for these tables"
                + (otherBytes == 0 ? "" : " and the " + Sizes.format(otherBytes) + " that other tables have in heaps")
                + ". Add what you expect them to grow by.");
    }
}
