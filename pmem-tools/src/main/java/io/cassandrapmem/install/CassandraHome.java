package io.cassandrapmem.install;

import com.google.common.collect.Iterables;
import com.google.common.io.MoreFiles;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.UserPath;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.TreeSet;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** An installation of Cassandra: unpacked from its tarball, or laid out by its Debian or RPM package. */
final class CassandraHome {
    private static final String VERSION_FILE = "org/apache/cassandra/config/version.properties";
    private static final Path PACKAGE_HOME = Path.of("usr/share/cassandra");

    final Path root;
    final String version;
    /** The installation's {@code cassandra-env.sh}. */
    final Path environment;

    final Path yaml;
    /** Cassandra's {@code storagedir}: the parent of each data directory that {@code cassandra.yaml} leaves unset. */
    final Path storage;

    CassandraHome(Path root, Optional<Path> givenConf, Optional<Path> givenYaml) throws IOException {
        this.root = root;
        this.version = findVersion();
        Path conf = givenConf.isPresent() ? givenConf.get() : findConf();
        this.environment = conf.resolve("cassandra-env.sh");
        this.yaml = givenYaml.orElse(conf.resolve("cassandra.yaml"));
        this.storage = packageSetting("cassandra_storagedir").orElse(root.resolve("data"));
        for (Path file : List.of(environment, yaml)) {
            if (!Files.isRegularFile(file)) {
                throw new Refusal("there is no " + file + ". Name Cassandra's configuration directory with --conf.");
            }
        }
    }

    Path engineFolder() {
        return root.resolve("lib/pmem");
    }

    /** Returns the scripts that set a class path: the node's, and then those that Cassandra's tools read instead. */
    List<Path> classPathScripts() {
        return Stream.concat(
                        Stream.of(environment),
                        Stream.of("", "bin", "tools/bin")
                                .map(folder -> root.resolve(folder).resolve("cassandra.in.sh"))
                                .filter(Files::isRegularFile))
                .collect(Collectors.toList());
    }

    /** Returns Cassandra's own jar and those of its libraries. */
    List<Path> jars() throws IOException {
        List<Path> jars = new ArrayList<>();
        for (Path folder : List.of(root, root.resolve("lib"))) {
            jars.addAll(jarsIn(folder));
        }
        return jars;
    }

    static List<Path> jarsIn(Path folder) throws IOException {
        return !Files.isDirectory(folder)
                ? List.of()
                : MoreFiles.listFiles(folder).stream()
                        .filter(file -> file.toString().endsWith(".jar") && Files.isRegularFile(file))
                        .sorted()
                        .collect(Collectors.toList());
    }

    static boolean isCassandra(Path jar) {
        return jar.getFileName().toString().matches("(apache-cassandra|cassandra-all).*");
    }

    private String findVersion() throws IOException {
        Set<String> versions = new TreeSet<>();
        for (Path jar : jars()) {
            if (isCassandra(jar)) {
                versionOf(jar).ifPresent(versions::add);
            }
        }
        if (versions.isEmpty()) {
            throw new Refusal("there is no Cassandra in " + root + ". Name the folder of its tarball, which has"
                    + " lib/apache-cassandra-*.jar, or /" + PACKAGE_HOME + " for a package.");
        }
        if (versions.size() > 1) {
            throw new Refusal(
                    root + " has the jars of Cassandra " + String.join(" and ", versions) + ". Remove all but one.");
        }
        return Iterables.getOnlyElement(versions);
    }

    private static Optional<String> versionOf(Path path) throws IOException {
        try (JarFile jar = new JarFile(path.toFile())) {
            JarEntry entry = jar.getJarEntry(VERSION_FILE);
            Properties properties = new Properties();
            if (entry != null) {
                properties.load(jar.getInputStream(entry));
            }
            return Optional.ofNullable(properties.getProperty("CassandraVersion"));
        }
    }

    /** Finds the configuration directory as Cassandra's scripts do. A package's own setting overrides the environment. */
    private Path findConf() throws IOException {
        return packageSetting("CASSANDRA_CONF")
                .map(this::locate)
                .or(() -> Optional.ofNullable(System.getenv("CASSANDRA_CONF"))
                        .filter(value -> !value.isEmpty())
                        .map(UserPath::of))
                .orElse(root.resolve("conf"));
    }

    /**
     * Returns the locations that a path in the node's configuration may mean: the path as written, and the result of
     * {@link #locate}.
     */
    Stream<Path> placesOf(Path path) {
        return Stream.of(root.resolve(path), locate(path)).distinct();
    }

    /**
     * Resolves a path that the installation names. If a package is staged under another root, as when a container image
     * is built, then its absolute paths lie under that root too.
     */
    private Path locate(Path path) {
        Path top = root.resolve("../../..").normalize();
        boolean isStaged = root.endsWith(PACKAGE_HOME) && path.isAbsolute() && !path.startsWith(top);
        return isStaged ? Path.of(top.toString(), path.toString()) : root.resolve(path);
    }

    /** A path that a package's {@code cassandra.in.sh} sets. */
    private Optional<Path> packageSetting(String name) throws IOException {
        Path script = root.resolve("cassandra.in.sh");
        if (!Files.exists(script)) {
            return Optional.empty();
        }

        return Pattern.compile("^\\s*" + name + "=\"?(/[^\"$\\s]+)\"?\\s*$", Pattern.MULTILINE)
                .matcher(Files.readString(script, StandardCharsets.ISO_8859_1))
                .results()
                .reduce((earlier, later) -> later)
                .map(setting -> Path.of(setting.group(1)));
    }

    @Override
    public String toString() {
        return "Cassandra " + version + " in " + root + ", configured by " + yaml;
    }
}
