package io.cassandrapmem.install;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.cli.HeapParameters;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.UserInput;
import io.cassandrapmem.host.HeapSite;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Plans to add the engine: its jars first, then their place on the class path, then the configuration that names them. */
final class Installation {
    private static final String CLASS_PATH =
            "CLASSPATH=\"$CASSANDRA_HOME/lib/pmem/overlay/*:$CASSANDRA_HOME/lib/pmem/engine/*:$CLASSPATH\"\n";
    private static final String LIBRARY_PATH = "export LD_LIBRARY_PATH=\"${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}%s\"\n";

    private Installation() {}

    /** @param files the source of each file that {@code lib/pmem} is to have, keyed by the file's path in that folder */
    static InstallPlan plan(CassandraHome home, HeapParameters parameters, Map<Path, Path> files) throws IOException {
        InstallPlan plan = new InstallPlan();
        new EngineFolder(home).planToHold(plan, files);

        String lines = CLASS_PATH
                + pmdkFolder(files)
                        .map(folder -> LIBRARY_PATH.replace("%s", folder))
                        .orElse("");
        MarkedFile environment = new MarkedFile(home.environment, StandardCharsets.ISO_8859_1);
        environment.plan(plan, "Add to " + environment.path + ":\n" + lines, environment.withBlock(lines));

        YamlFile yaml = new YamlFile(home);
        Map<String, Map<?, ?>> heaps = yaml.heaps();
        if (heaps.isEmpty()) {
            Map<String, String> all = parameters.orDefaults(yaml.defaultHeap());
            HeapSettings settings = validate(YamlFile.NAME, all);
            yaml.planToAdd(plan, all);
            recommend(settings, plan);
            plan.advise("Restart the node. Then ALTER TABLE ... WITH memtable = 'pmem' moves a table into the heap.");
        } else {
            heaps.forEach(Installation::validate);
            requireNothingNew(home, parameters, heaps.getOrDefault(YamlFile.NAME, Map.of()));
            plan.advise("Restart the node.");
        }
        return plan;
    }

    /**
     * Returns PMDK's folder, escaped for a double-quoted shell string, or empty if the system's PMDK is used. The folder must
     * stand in {@code cassandra-env.sh}, because a service does not inherit the user's library path.
     */
    private static Optional<String> pmdkFolder(Map<Path, Path> files) {
        if (files.keySet().stream().anyMatch(file -> file.startsWith(EngineJars.PMDK))) {
            return Optional.of("$CASSANDRA_HOME/lib/pmem/" + EngineJars.PMDK);
        }
        return Stream.of(System.getenv().getOrDefault("LD_LIBRARY_PATH", "").split(":", -1))
                .map(folder -> Path.of(folder).toAbsolutePath())
                .filter(folder -> Files.exists(folder.resolve("libpmemobj.so.1")))
                .map(folder -> folder.toString().replaceAll("[$`\"\\\\]", "\\\\$0"))
                .findFirst();
    }

    /** Refuses parameters that would make the node refuse its start, as far as the installer can tell. */
    private static HeapSettings validate(String name, Map<?, ?> parameters) {
        HeapSettings settings = new HeapSettings(name, parameters);
        if (settings.durability == Durability.POWER && new HeapPath(settings.directory).isInMemory()) {
            throw settings.refusal(settings.directory + " lies in memory, which cannot give durability power. Give"
                    + " --pmem directory=DIR on a disk or on persistent memory, --pmem disk_copy=true to keep"
                    + " every row on disk too, or --pmem durability=process to accept that a reboot loses the heap.");
        }
        return settings;
    }

    /** Says which set-up suits the heap's medium, unless the operator has chosen a disk copy already. */
    private static void recommend(HeapSettings settings, InstallPlan plan) {
        HeapPath path = new HeapPath(settings.directory);
        // Finding the medium takes a test file, and the installer need not run as the node's user.
        if (!settings.diskCopy
                && Files.isDirectory(path.nearestExisting())
                && Files.isWritable(path.nearestExisting())) {
            MediumKind medium = path.kind();
            plan.advise("For a heap in " + path + ":");
            HeapSite.recommendationFor(medium).forEach(line -> plan.advise("  " + line));
        }
    }

    /**
     * Refuses a {@code --pmem} option that differs from {@code cassandra.yaml}. The installer keeps the file's
     * settings, so the option would be ignored.
     */
    private static void requireNothingNew(CassandraHome home, HeapParameters given, Map<?, ?> present) {
        Map<String, String> had = new HashMap<>();
        present.forEach((key, value) -> had.put(UserInput.key(key), UserInput.value(value)));
        if (!had.entrySet().containsAll(given.given().entrySet())) {
            throw new Refusal(home.yaml + " configures the engine already, and not with " + given.given()
                    + ". Change its parameters there, and leave out --pmem.");
        }
    }
}
