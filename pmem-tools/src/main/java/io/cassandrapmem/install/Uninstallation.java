package io.cassandrapmem.install;

import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.host.OpenFiles;
import io.cassandrapmem.node.lifecycle.StoppedNode;
import io.cassandrapmem.tool.OfflineHeap;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** Plans to undo an {@link Installation}, in the reverse order. The plan deletes no heap, and is refused while a heap holds a row. */
final class Uninstallation {
    private Uninstallation() {}

    static InstallPlan plan(CassandraHome home, Console console) throws IOException {
        YamlFile yaml = new YamlFile(home);
        StoppedNode node = new StoppedNode(yaml.dataDirectories());
        List<HeapPath> heaps = yaml.heaps().entrySet().stream()
                .flatMap(heap -> home.placesOf(new HeapSettings(heap.getKey(), heap.getValue()).directory))
                .map(HeapPath::new)
                .filter(HeapPath::holdsHeap)
                .collect(Collectors.toList());
        requireNothingToLose(node);
        requireStopped(home, yaml);
        heaps.forEach(heap -> requireEmpty(heap, console));

        InstallPlan plan = new InstallPlan();
        yaml.planToRemove(plan);
        for (Path path : home.classPathScripts()) {
            MarkedFile script = new MarkedFile(path, StandardCharsets.ISO_8859_1);
            script.plan(plan, "Remove the engine from the class path in " + path, script.withoutBlock());
        }
        new EngineFolder(home).planToDelete(plan);
        if (!heaps.isEmpty() || !node.recordFolders().isEmpty()) {
            plan.advise("No heap holds rows, but its files may hold removed values. Delete all of these together:");
            heaps.forEach(heap -> plan.advise("  " + heap + "/{segment-*,log,before-reset-*}"));
            node.recordFolders().forEach(folder -> plan.advise("  " + folder + ", with any saved copy of a heap"));
        }
        return plan;
    }

    private static void requireNothingToLose(StoppedNode node) {
        if (!node.heapsWithRows().isEmpty()) {
            throw holdsRows(
                    "the heap of memtable configuration " + String.join(" and ", node.heapsWithRows()) + " holds rows");
        }
        if (!node.heapsAwaitingRefill().isEmpty()) {
            throw new Refusal(
                    "the node's heap was reset, and plain Cassandra would serve its tables without their rows."
                            + " Refill the node, and run `pmemtool join`, first.");
        }
    }

    private static void requireStopped(CassandraHome home, YamlFile yaml) throws IOException {
        List<Path> folders = new ArrayList<>(yaml.dataDirectories());
        folders.add(home.engineFolder());
        Optional<ProcessHandle> user = OpenFiles.processUsing(folders);
        if (user.isPresent() && Files.exists(home.engineFolder())) {
            throw new Refusal("the node is running, as process " + user.get().pid() + ". Stop it first.");
        }
    }

    /** Reads the heap itself, because the node may keep its records in a data directory that this program does not know. */
    private static void requireEmpty(HeapPath path, Console console) {
        try (OfflineHeap heap = new OfflineHeap(path.path(), console)) {
            if (!heap.tables().isEmpty()) {
                throw holdsRows("the heap in " + path + " holds rows of " + String.join(", ", heap.tables()));
            }
            if (!heap.isWhole()) {
                throw new Refusal(
                        "the heap in " + path + " is damaged, and may hold rows. Save them with `pmemtool export`,"
                                + " and move its files away.");
            }
        }
    }

    private static Refusal holdsRows(String finding) {
        return new Refusal(
                finding + ", which plain Cassandra cannot read. With the node running, ALTER each table that"
                        + " `pmemtool status` lists WITH memtable = 'default', and wait until it lists none. Then stop the node, and run this again.");
    }
}
