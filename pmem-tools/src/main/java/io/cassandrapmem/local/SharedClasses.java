package io.cassandrapmem.local;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.UnaryOperator;

/**
 * The JVM's class-data sharing, which takes a quarter off a node's start. The first node of a build lists the classes that it
 * loads, and a background process then archives them beside the jars. A JVM ignores an archive that another JVM or class path has made.
 */
final class SharedClasses {
    private final UnaryOperator<String> properties;
    private final String classPath;
    private final Path archive;
    private final Path list;

    SharedClasses(NodeDirectory directory, NodeOptions options, UnaryOperator<String> properties) {
        String kind = options.isStock() ? "stock" : "engine";
        this.properties = properties;
        this.classPath = properties.apply("cassandrapmem.classpath." + kind);
        this.archive =
                Path.of(properties.apply("cassandrapmem.lib"), kind + "-" + properties.apply("java.version") + ".jsa");
        this.list = directory.logs().resolve("classes.list");
    }

    String jvmOption() {
        return Files.exists(archive) ? "-XX:SharedArchiveFile=" + archive : "-XX:DumpLoadedClassList=" + list;
    }

    /** Starts the background process that makes the archive. The caller waits first until the node has started. */
    void archiveIfMissing() throws IOException {
        if (Files.exists(archive) || !Files.exists(list) || !Files.isWritable(archive.resolveSibling(""))) {
            return;
        }
        new ProcessBuilder(
                        "setsid",
                        Path.of(properties.apply("cassandrapmem.root"), "scripts/lib/share-classes")
                                .toString(),
                        Path.of(properties.apply("java.home"), "bin", "java").toString(),
                        classPath,
                        list.toString(),
                        archive.toString())
                .redirectInput(new File("/dev/null"))
                .redirectErrorStream(true)
                .redirectOutput(new File(archive + ".log"))
                .start();
    }
}
