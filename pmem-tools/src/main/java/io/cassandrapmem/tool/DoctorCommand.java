package io.cassandrapmem.tool;

import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.Pmdk;
import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.UserPath;
import io.cassandrapmem.cli.YamlText;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.host.HeapSite;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Says what medium a directory is, what a heap there can promise, and which settings to use. */
@Command(
        name = "doctor",
        description = "Says what medium a directory is, what a heap there can promise, and which settings to use.")
final class DoctorCommand implements Action {
    @Parameters(paramLabel = "DIR", description = "A directory, which need not exist yet, or a devdax device.")
    Path directory;

    @Option(
            names = "--test",
            description = "Also tries a scratch heap there: writes, kills the writer, recovers, and measures latency.")
    boolean runsTrial;

    @Override
    public void run(Console console) throws IOException {
        UserPath.requireNoVariable(directory);
        HeapPath path = new HeapPath(directory);
        HeapSite site = new HeapSite(path);
        console.print("Directory  " + path + (path.holdsHeap() ? ", which holds a heap" : ""));
        console.print("Medium     " + site.medium + ", on " + site.fileSystem);
        console.print("Room       " + Sizes.format(site.roomBytes));
        console.print("Promise    " + String.join("\n           ", promiseOf(site)));
        console.print("Set-up     " + String.join("\n           ", HeapSite.recommendationFor(site.medium)));
        console.print("PMDK       "
                + Pmdk.problem()
                        .map(problem -> problem + " scripts/node and scripts/install fetch it.")
                        .orElse("loads"));
        site.cautions().forEach(caution -> console.print("Caution    " + caution));
        site.requireRoom();

        Map<String, String> parameters = new LinkedHashMap<>();
        parameters.put(HeapSettings.DIRECTORY, path.toString());
        parameters.put(HeapSettings.SIZE, Sizes.formatExactly(site.suggestedSizeBytes()));
        parameters.put(HeapSettings.DURABILITY, site.bestDurability().toString());
        if (site.needsDiskCopy()) {
            parameters.put(HeapSettings.DISK_COPY, "true");
        }
        if (path.isInMemory()) {
            parameters.put(HeapSettings.SAVE_ON_DRAIN, "true");
        }
        console.print("\nUse these parameters in cassandra.yaml:\n");
        YamlText.render(parameters).lines().forEach(line -> console.print("  " + line));
        console.print("\nOr give them to scripts/install or scripts/node start:\n");
        console.print(parameters.entrySet().stream()
                .map(parameter -> "--pmem " + quoted(parameter.toString()))
                .collect(Collectors.joining(" ", "  ", "")));
        if (runsTrial) {
            HeapTrial.run(path, console);
        }
    }

    private static List<String> promiseOf(HeapSite site) throws IOException {
        switch (site.medium) {
            case DAX:
                return List.of("An acknowledged write survives a power loss. It waits for a few cache-line flushes.");
            case FILE:
                return List.of(
                        "With durability power, an acknowledged write survives a power loss.",
                        String.format(
                                Locale.ROOT,
                                "It waits for a sync, which takes %.2f ms here and is shared among writers.",
                                site.syncTime().toNanos() / 1e6),
                        "With durability process it waits for nothing, and a power loss costs the whole heap.");
            default:
                return List.of(
                        "The heap survives a crash of the node, and no more: a power loss costs the whole heap.",
                        "So does a reboot, unless save_on_drain has copied it from tmpfs. Without disk_copy, that loses rows.");
        }
    }

    private static String quoted(String word) {
        return word.matches("[\\w=/.-]+") ? word : "'" + word.replace("'", "'\\''") + "'";
    }
}
