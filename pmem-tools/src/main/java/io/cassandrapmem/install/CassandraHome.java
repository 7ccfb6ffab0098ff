package io.cassandrapmem.install;

import com.google.common.collect.Iterables;
import com.google.common.io.MoreFiles;
import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Refusal;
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
    /** Its {@code cassandra-env.sh}. */
    final Path environment;

    final Path yaml;
    /** Under which it keeps what {@code cassandra.yaml} gives no place for. */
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

    /** Cassandra's own and its libraries. */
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

    /** As Cassandra's scripts do. A package's own setting overrides the environment. */
    private Path findConf() throws IOException {
        return packageSetting("CASSANDRA_CONF")
                .map(this::locate)
                .or(() -> Optional.ofNullable(System.getenv("CASSANDRA_CONF"))
                        .filter(value -> !value.isEmpty())
                        .map(Arguments::path))
                .orElse(root.resolve("conf"));
    }

    /** Where a path of the node's may be: as it is written, or as {@link #locate} has it. */
    Stream<Path> placesOf(Path path) {
        return Stream.of(root.resolve(path), locate(path)).distinct();
    }

    /** While a package is laid out under another root, as for an image, so are the paths that it names. */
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
