package io.cassandrapmem.tool;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.common.collect.Lists;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.config.Sizes;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.apache.cassandra.tools.nodetool.formatter.TableBuilder;
import org.apache.commons.lang3.StringUtils;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Prints the figures of a running node: all of them as JSON, or a summary on one screen. */
@Command(name = "status", description = "Shows a running node's heaps, tables and jobs.")
final class StatusCommand implements Action {
    private static final int MOST_TABLES = 12;

    @Mixin
    NodeAddress address;

    @Option(names = "--json", description = "Prints all figures as JSON, in place of a summary on one screen.")
    boolean asJson;

    @Override
    public void run(Console console) throws IOException {
        ObjectMapper json = new ObjectMapper();
        ObjectNode status = json.createObjectNode();
        try (RunningNode node = address.connect()) {
            status.set("heaps", json.valueToTree(node.control.getHeapFigures()));
            status.set("tables", json.valueToTree(node.control.getTableFigures()));
            status.set("jobs", json.valueToTree(node.control.getJobFigures()));
        }
        if (asJson) {
            console.print(status.toPrettyString());
        } else {
            print(status, console);
        }
    }

    static void print(JsonNode status, Console console) {
        if (status.path("heaps").isEmpty()) {
            console.print("The node runs the engine, and its cassandra.yaml configures no heap.");
            return;
        }
        status.path("heaps").forEach(heap -> printHeap(heap, console));
        List<JsonNode> jobs = Lists.newArrayList(status.path("jobs"));
        printTables(Lists.newArrayList(status.path("tables")), jobs, console);
        printJobs(jobs, console);
    }

    private static void printHeap(JsonNode heap, Console console) {
        console.print("Heap " + heap.path("name").asText() + " in "
                + heap.path("directory").asText());
        if (!heap.path("takes_writes").asBoolean()) {
            console.print(
                    "  TAKES NO WRITES: " + heap.path("refuses_writes_because").asText());
        }
        if (heap.path("refused_writes").asLong() > 0) {
            console.print("  Refused  " + count(heap, "refused_writes") + " writes that did not fit");
        }
        if (heap.path("awaits_refill").asBoolean()) {
            console.print("  RESET: "
                    + (heap.hasNonNull("tables_to_repair")
                            ? "run `nodetool repair --full` for "
                                    + heap.path("tables_to_repair").asText()
                                    + ", then `pmemtool join`. `pmemtool refill` does both."
                            : "no repair is due. Run `pmemtool join`."));
        }
        if (heap.path("saved").asBoolean()) {
            console.print("  Saved    in the data directory, for a reboot");
        }
        console.print("  Medium   " + heap.path("medium").asText() + ", durability "
                + heap.path("durability").asText() + "; opened in " + heap.path("open_millis") + " ms");
        console.print("  Space    " + size(heap, "used_bytes") + " used, " + size(heap, "fragmented_bytes")
                + " fragmented, " + size(heap, "free_bytes") + " free; size " + size(heap, "capacity_bytes"));
        console.print(String.format(
                Locale.ROOT,
                "  Shards   %d; the fullest has %.2f times the mean",
                heap.path("shards").asInt(),
                heap.path("shard_imbalance").asDouble()));
        console.print("  Commits  " + timing(heap, "commit"));
        console.print("  Syncs    " + timing(heap, "sync"));
        console.print("");
    }

    /** Prints first the tables that have a note, such as a running spill, and then the largest tables. */
    private static void printTables(List<JsonNode> tables, List<JsonNode> jobs, Console console) {
        if (tables.isEmpty()) {
            console.print("No table is in a heap. Create or alter one WITH memtable = 'NAME', after the heap's name.");
            return;
        }
        tables.sort(Comparator.comparing((JsonNode table) -> noteOn(table, jobs).isEmpty())
                .thenComparingLong(table -> -table.path("used_bytes").asLong()));
        List<JsonNode> shown = tables.subList(0, Math.min(tables.size(), MOST_TABLES));
        TableBuilder rows = new TableBuilder("  ");
        rows.add("Table", "Partitions", "Raw", "Used", "SSTables", "Purge due", "Short path");
        for (JsonNode table : shown) {
            rows.add(
                    TableNames.of(table),
                    count(table, "partitions"),
                    size(table, "raw_bytes"),
                    size(table, "used_bytes"),
                    count(table, "sstables"),
                    count(table, "purge_backlog"),
                    percent(table, "short_path_hit_rate"),
                    // TableBuilder fails on a column that is empty in every row.
                    StringUtils.defaultIfEmpty(noteOn(table, jobs), " "));
        }
        console.print(rows);
        if (shown.size() < tables.size()) {
            console.print("... and " + (tables.size() - shown.size()) + " more, which --json lists.");
        }
        printHotCopies(shown, console);
    }

    private static void printHotCopies(List<JsonNode> tables, Console console) {
        List<JsonNode> tiered =
                tables.stream().filter(table -> table.hasNonNull("hot_copy")).collect(Collectors.toList());
        if (tiered.isEmpty()) {
            return;
        }
        TableBuilder rows = new TableBuilder("  ");
        rows.add("Table", "Hot copy", "Hit rate", "Fills", "Evictions", "Abandons", "Delta", "Delta's age");
        for (JsonNode table : tiered) {
            rows.add(
                    TableNames.of(table),
                    table.path("hot_copy").asText(),
                    percent(table, "hot_hit_rate"),
                    count(table, "hot_fills"),
                    count(table, "hot_evictions"),
                    count(table, "hot_abandons"),
                    size(table, "delta_bytes"),
                    table.path("delta_age_millis").asLong() / 1000 + " s");
        }
        console.print("");
        console.print(rows);
    }

    /** Prints failed jobs first. */
    private static void printJobs(List<JsonNode> jobs, Console console) {
        if (!jobs.isEmpty()) {
            console.print("");
        }
        jobs.stream()
                .sorted(Comparator.comparing(job -> !job.hasNonNull("problem")))
                .limit(MOST_TABLES)
                .forEach(job -> console.print("Job: " + job.path("kind").asText() + " of "
                        + (job.hasNonNull("table_name")
                                ? job.path("table_name").asText()
                                : "heap " + job.path("heap").asText())
                        + ", " + job.path("state").asText()
                        + (job.hasNonNull("problem")
                                ? ": " + job.path("problem").asText()
                                : "")));
        if (jobs.size() > MOST_TABLES) {
            console.print("... and " + (jobs.size() - MOST_TABLES) + " more jobs, which --json lists.");
        }
    }

    private static String noteOn(JsonNode table, List<JsonNode> jobs) {
        for (JsonNode job : jobs) {
            if (job.hasNonNull("problem") && job.path("table_name").asText().equals(TableNames.of(table))) {
                return job.path("kind").asText() + " " + job.path("state").asText() + ", see below";
            }
        }
        if (table.path("spill_remaining_bytes").asLong() > 0) {
            return "spilling: " + size(table, "spill_remaining_bytes") + " to go";
        }
        if (table.path("absorb_remaining_bytes").asLong() > 0) {
            return "absorbing: " + size(table, "absorb_remaining_bytes") + " to go";
        }
        if (table.hasNonNull("hot_copy_off_because") && !table.hasNonNull("kept_in_sstables_because")) {
            return "no hot copy: " + table.path("hot_copy_off_because").asText();
        }
        if (table.hasNonNull("kept_in_sstables_because")) {
            return "kept in SSTables: " + table.path("kept_in_sstables_because").asText();
        }
        if (table.path("spilled_for_room").asBoolean()) {
            return "spilled, until it fits with a wide margin or `pmemtool absorb`";
        }
        return table.path("spilled").asBoolean() ? "spilled, until `pmemtool absorb`" : "";
    }

    private static String timing(JsonNode heap, String event) {
        if (!heap.hasNonNull(event + "_p50_micros")) {
            return count(heap, event + "s");
        }
        return count(heap, event + "s") + "; lately " + count(heap, event + "_p50_micros") + " us at the median, "
                + count(heap, event + "_p99_micros") + " us at p99";
    }

    private static String size(JsonNode figures, String name) {
        return Sizes.format(figures.path(name).asLong());
    }

    private static String percent(JsonNode figures, String name) {
        JsonNode ratio = figures.path(name);
        return ratio.isNumber() ? String.format(Locale.ROOT, "%.1f%%", 100 * ratio.asDouble()) : "-";
    }

    private static String count(JsonNode figures, String name) {
        return String.format(Locale.ROOT, "%,d", figures.path(name).asLong());
    }
}
