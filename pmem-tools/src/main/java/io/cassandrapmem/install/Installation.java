package io.cassandrapmem.install;

import io.cassandrapmem.cli.HeapParameters;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.UserInput;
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
    static InstallPlan plan(CassandraHome home, HeapParameters parameters, boolean checksPlace, Map<Path, Path> files)
            throws IOException {
        InstallPlan plan = new InstallPlan();
        new EngineFolder(home).planToHold(plan, files);

        String lines = CLASS_PATH
                + pmdkFolder(files)
                        .map(folder -> LIBRARY_PATH.replace("%s", folder))
                        .orElse("");
        for (Path path : home.classPathScripts()) {
            MarkedFile script = new MarkedFile(path, StandardCharsets.ISO_8859_1);
            script.plan(plan, "Add to " + path + ":\n" + lines, script.withBlock(lines));
        }

        YamlFile yaml = new YamlFile(home);
        Map<String, Map<?, ?>> heaps = yaml.heaps();
        if (heaps.isEmpty()) {
            Map<String, String> all = parameters.orDefaults(yaml.defaultHeap());
            HeapPlace.check(new HeapSettings(YamlFile.NAME, all), yaml, checksPlace, plan);
            yaml.planToAdd(plan, all);
            plan.advise("Restart the node. Then ALTER TABLE ... WITH memtable = 'pmem' moves a table into the heap.");
        } else {
            for (Map.Entry<String, Map<?, ?>> heap : heaps.entrySet()) {
                HeapPlace.check(new HeapSettings(heap.getKey(), heap.getValue()), yaml, checksPlace, plan);
            }
            requireNothingNew(home, parameters, heaps.getOrDefault(YamlFile.NAME, Map.of()));
            plan.advise("Restart the node.");
        }
        return plan;
    }

    /**
     * Returns PMDK's folder, escaped for a double-quoted shell string, or empty if the system's PMDK is used. The
     * folder must stand in {@code cassandra-env.sh}, because a service does not inherit the user's library path.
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
