package io.cassandrapmem.install;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Joiner;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.io.MoreFiles;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.overlay.Hooks;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.utils.CassandraVersion;

/**
 * Builds the overlay from the sources of another release of Cassandra. The engine is recompiled too. So if that release has
 * changed a method which the engine calls, the installation is refused, and no running node meets a linkage error.
 */
final class OverlayRebuild {
    private static final CassandraVersion OLDEST = new CassandraVersion("5.0.7");
    private static final Pattern BACKPORT = Pattern.compile("before-(.+)\\.patch");
    private static final String FETCH = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy";
    private static final int MOST_ERRORS = 5;

    private final CassandraHome home;
    private final CassandraVersion release;
    private final Path lib;
    private final Path ours;
    private final Path scratch;
    private final Console console;

    OverlayRebuild(CassandraHome home, Path lib, Path scratch, Console console) {
        this.home = home;
        this.lib = lib;
        this.ours = lib.resolve("sources");
        this.scratch = scratch;
        this.console = console;
        Matcher number = Pattern.compile("5\\.0\\.\\d{1,4}").matcher(home.version);
        if (!number.lookingAt() || new CassandraVersion(number.group()).compareTo(OLDEST) < 0) {
            throw misfit("the patches are for 5.0, from " + OLDEST + " on.");
        }
        this.release = new CassandraVersion(number.group());
        if (!Files.isExecutable(tool("javac"))) {
            throw new Refusal("the engine has to be rebuilt for Cassandra " + home.version + ", and "
                    + System.getProperty("java.home")
                    + " has no compiler. Point JAVA_HOME at a JDK 11 or 17 for this command.");
        }
    }

    Path fetchSources() throws IOException {
        Path jar = scratch.resolve(sourcesName());
        String artifact = "org.apache.cassandra:cassandra-all:" + home.version + ":jar:sources";
        console.note("Fetching the sources of Cassandra " + home.version + " ...");
        if (!execute("env", "mvn", "--batch-mode", FETCH, "-Dartifact=" + artifact, "-DoutputDirectory=" + scratch)) {
            throw new Refusal("the engine has to be rebuilt for Cassandra " + home.version
                    + ", and Maven is not here or cannot fetch " + artifact
                    + ". Download that, and name it with --sources.");
        }
        return jar;
    }

    /**
     * Returns one jar with the overlay and the engine.
     *
     * @param libraries the jars that the engine needs besides Cassandra's own
     */
    Path run(Path cassandraSources, Collection<Path> libraries) throws IOException {
        // Only the name of a sources jar says which release it belongs to.
        if (!Files.isRegularFile(cassandraSources) || !cassandraSources.endsWith(sourcesName())) {
            throw new Refusal(
                    "--sources must name a file " + sourcesName() + ", and " + cassandraSources + " is not one.");
        }
        console.note("Rebuilding the overlay for Cassandra " + home.version + " ...");
        Path patched = scratch.resolve("patched");
        Path classes = scratch.resolve("classes");
        if (!execute(
                tool("java"),
                "--class-path",
                ours.resolve("java-diff-utils.jar"),
                ours.resolve("ApplyPatches.java"),
                joined(List.of(cassandraSources, ours.resolve("java"))),
                joined(patches()),
                patched,
                classes)) {
            throw misfit(errors());
        }
        compile(patched, libraries, classes);
        if (release.compareTo(new CassandraVersion(Hooks.builtFor())) > 0) {
            console.note("warning: the patches fit, but this engine is older than Cassandra " + home.version
                    + " and has not been tested with it. Try it away from production first.");
        }
        return pack(classes);
    }

    /** Returns the patches, then the backports, newest first. A backport removes uses of APIs that the installed release lacks. */
    private List<Path> patches() throws IOException {
        NavigableMap<CassandraVersion, Path> backports = new TreeMap<>();
        for (Path file : MoreFiles.listFiles(ours.resolve("backports"))) {
            Matcher name = BACKPORT.matcher(file.getFileName().toString());
            if (name.matches()) {
                backports.put(new CassandraVersion(name.group(1)), file);
            }
        }
        return Lists.newArrayList(Iterables.concat(
                List.of(ours.resolve("patches")),
                backports.tailMap(release, false).descendingMap().values()));
    }

    private void compile(Path patched, Collection<Path> libraries, Path classes) throws IOException {
        Map<Path, Path> sources = EngineFolder.filesUnder(ours.resolve("java"));
        sources.putAll(EngineFolder.filesUnder(patched));
        List<Path> classPath = new ArrayList<>(home.jars());
        classPath.addAll(libraries);
        // Our copies of Cassandra's libraries supply annotations that its sources need and its distribution lacks.
        CassandraHome.jarsIn(lib.resolve("cassandra")).stream()
                .filter(jar -> !CassandraHome.isCassandra(jar))
                .forEach(classPath::add);
        Stream<Object> options = Stream.of(
                tool("javac"),
                "--release",
                "11",
                "-encoding",
                "UTF-8",
                "-g",
                "-nowarn",
                "-proc:none",
                "-sourcepath",
                patched,
                "-d",
                Files.createDirectories(classes),
                "--class-path",
                joined(classPath));
        if (!execute(Stream.concat(options, sources.values().stream()).toArray())) {
            throw misfit(errors());
        }
    }

    /** Writes the jar with fixed times and order, so that a second installation has nothing to change. */
    private Path pack(Path classes) throws IOException {
        Map<Path, Path> files = EngineFolder.filesUnder(ours.resolve("resources"));
        files.putAll(EngineFolder.filesUnder(classes));
        files.put(Path.of(Hooks.VERSION_RESOURCE), Files.writeString(scratch.resolve("version"), home.version));
        Path jar = scratch.resolve("cassandra-pmem-for-" + home.version + ".jar");
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar))) {
            for (Map.Entry<Path, Path> file : files.entrySet()) {
                JarEntry entry = new JarEntry(file.getKey().toString());
                entry.setTimeLocal(LocalDateTime.of(2000, 1, 1, 0, 0));
                out.putNextEntry(entry);
                Files.copy(file.getValue(), out);
            }
        }
        return jar;
    }

    private boolean execute(Object... command) throws IOException {
        return new ProcessBuilder(Stream.of(command).map(String::valueOf).collect(Collectors.toList()))
                        .directory(scratch.toFile())
                        .redirectErrorStream(true)
                        .redirectOutput(scratch.resolve("output").toFile())
                        .start()
                        .onExit()
                        .join()
                        .exitValue()
                == 0;
    }

    private String errors() throws IOException {
        return new String(Files.readAllBytes(scratch.resolve("output")), UTF_8)
                .lines()
                .filter(line -> line.matches("(?i).*(error|exception).*"))
                .limit(MOST_ERRORS)
                .map(line -> "\n  " + line.replaceFirst("^\\[ERROR] |^/.*/(?=\\w+\\.java:)", ""))
                .collect(Collectors.joining("", "", "\n"));
    }

    private Refusal misfit(String reason) {
        return new Refusal("this engine does not fit Cassandra " + home.version + ":"
                + (reason.startsWith("\n") ? reason : " " + reason + " ") + "Nothing was changed. Run Cassandra "
                + Hooks.builtFor() + ", or a release of the engine that is made for yours.");
    }

    private String sourcesName() {
        return "cassandra-all-" + home.version + "-sources.jar";
    }

    private static Path tool(String name) {
        return Path.of(System.getProperty("java.home"), "bin", name);
    }

    private static String joined(Collection<Path> paths) {
        return Joiner.on(':').join(paths);
    }
}
