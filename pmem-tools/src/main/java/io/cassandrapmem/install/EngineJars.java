package io.cassandrapmem.install;

import io.cassandrapmem.cli.Console;
import io.cassandrapmem.overlay.Hooks;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Gathers the files that a Cassandra needs to run the engine. The released jars serve the Cassandra version that they were
 * built for. For any other version, {@link OverlayRebuild} builds a jar.
 */
final class EngineJars {
    static final Path PMDK = Path.of("pmdk");

    private static final Path OVERLAY = Path.of("overlay");
    private static final Path ENGINE = Path.of("engine");

    private final Path lib = Path.of(System.getProperty("cassandrapmem.lib"));
    private final CassandraHome home;
    private final Optional<Path> sources;
    private final Path scratch;
    private final Console console;

    EngineJars(CassandraHome home, Optional<Path> sources, Path scratch, Console console) {
        this.home = home;
        this.sources = sources;
        this.scratch = scratch;
        this.console = console;
    }

    /** Returns the source of each file, keyed by the file's path in {@code lib/pmem}. */
    Map<Path, Path> gather() throws IOException {
        Map<Path, Path> files = new TreeMap<>();
        add(files, ENGINE, lib.resolve(ENGINE));
        if (home.version.equals(Hooks.builtFor()) && sources.isEmpty()) {
            add(files, OVERLAY, lib.resolve(OVERLAY));
        } else {
            files.keySet().removeIf(jar -> jar.getFileName().toString().startsWith("pmem-engine"));
            OverlayRebuild rebuild = new OverlayRebuild(home, lib, scratch, console);
            Path jar = rebuild.run(sources.isPresent() ? sources.get() : rebuild.fetchSources(), files.values());
            files.put(OVERLAY.resolve(jar.getFileName()), jar);
        }
        // This folder exists only if the system has no PMDK, and the scripts have therefore fetched it.
        add(files, PMDK, Path.of(System.getProperty("cassandrapmem.root"), "build", "pmdk"));
        return files;
    }

    private static void add(Map<Path, Path> files, Path into, Path from) throws IOException {
        EngineFolder.filesUnder(from).forEach((name, file) -> files.put(into.resolve(name), file));
    }
}
