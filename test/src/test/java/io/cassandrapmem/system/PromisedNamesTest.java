package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.cassandrapmem.art.heap.Heap;
import java.io.IOException;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.MBeanParameterInfo;
import javax.management.MBeanServerConnection;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Tests that every public name of a release still exists. The lists in {@code resources/promised} are those of the
 * latest release. Lines may be added to the lists, but never changed or removed.
 *
 * <p>{@code commands.txt} and {@code parameters.txt} are copied from the release's help and manual. Each other list is
 * the output of this test on the release: every run writes the present names to {@code target/promised}.
 */
class PromisedNamesTest {
    private static final Path PROMISED = Script.ROOT.resolve("test/src/test/resources/promised");
    private static final Path PRESENT = Script.ROOT.resolve("test/target/promised");

    @AutoClose
    private static final Node NODE = new Node(Medium.FILE);

    @AutoClose
    private static JMXConnector connector;

    /**
     * Configures a heap for each line of {@code parameters.txt}. The node would refuse to start if a line had an
     * unknown name or value.
     */
    @BeforeAll
    static void start() throws IOException {
        List<String> lines = promised("parameters");
        String configurations = IntStream.range(0, lines.size())
                .mapToObj(i -> "heap%d: {class_name: io.cassandrapmem.PmemMemtable, parameters: {directory: %s, %s}}"
                        .formatted(
                                i,
                                NODE.scratch().resolve("heap" + i),
                                lines.get(i).replace(" ", ", ").replace("=", ": ")))
                .collect(Collectors.joining(", "));
        NODE.start("--pmem", "size=48MiB", "--set", "memtable={configurations: {" + configurations + "}}")
                .cql()
                .createKeyspace("ks");
        new Blobs(NODE, "t", "memtable = 'pmem'").put(0, 10, k -> 100, 0);
        connector = NODE.jmx();
    }

    static List<String> commands() throws IOException {
        return promised("commands");
    }

    @ParameterizedTest
    @MethodSource("commands")
    void theScriptsKeepTheirCommandsAndOptions(String line) {
        List<String> words = List.of(line.split(" "));
        List<String> arguments = Stream.concat(
                        words.stream().skip(1).filter(word -> !word.startsWith("--")), Stream.of("--help"))
                .toList();

        String help = Script.run(words.get(0), arguments).orFail();

        assertThat(help.split("[^\\w-]+")).containsAll(words);
    }

    @Test
    void theParametersKeepTheirNamesAndValues() throws IOException {
        assertThat(NODE.cql().rows("SELECT name FROM system_pmem.heaps"))
                .hasSize(1 + promised("parameters").size());
    }

    @Test
    void theVirtualTablesKeepTheirColumns() throws IOException {
        assertKept(
                "columns",
                NODE.cql()
                        .execute("SELECT * FROM system_virtual_schema.columns WHERE keyspace_name = 'system_pmem'")
                        .map(column -> Stream.of("table_name", "column_name", "type", "kind")
                                .map(column::getString)
                                .collect(Collectors.joining(" ")))
                        .all());
    }

    @Test
    void theMetricsKeepTheirNames() throws Exception {
        MBeanServerConnection jmx = connector.getMBeanServerConnection();
        ObjectName ofTable = new ObjectName("org.apache.cassandra.metrics:type=Pmem*,scope=t,*");
        await().until(() -> !jmx.queryNames(ofTable, null).isEmpty());
        Set<ObjectName> metrics = new TreeSet<>(jmx.queryNames(ofTable, null));
        metrics.addAll(jmx.queryNames(new ObjectName("org.apache.cassandra.metrics:type=Pmem*,scope=pmem,*"), null));

        List<String> names = new ArrayList<>();
        for (ObjectName metric : metrics) {
            names.add(metric.getCanonicalName() + " "
                    + jmx.getMBeanInfo(metric).getClassName().replaceFirst(".*\\$", ""));
        }
        assertKept("metrics", names);
    }

    @Test
    void theStatusKeepsItsJsonKeys() throws IOException {
        JsonNode status =
                new ObjectMapper().readTree(NODE.tryPmemtool("status", "--json").orFail());

        List<String> keys = new ArrayList<>();
        status.fieldNames()
                .forEachRemaining(list ->
                        status.path(list).path(0).fieldNames().forEachRemaining(key -> keys.add(list + "[]." + key)));
        assertKept("status-json", keys);
    }

    @Test
    void theMBeanKeepsItsAttributesAndOperations() throws Exception {
        MBeanInfo control =
                connector.getMBeanServerConnection().getMBeanInfo(new ObjectName("io.cassandrapmem:type=Control"));

        Stream<String> attributes = Stream.of(control.getAttributes())
                .filter(MBeanAttributeInfo::isReadable)
                .map(attribute -> attribute.getType() + " " + attribute.getName());
        Stream<String> operations = Stream.of(control.getOperations())
                .map(operation -> operation.getReturnType() + " " + operation.getName()
                        + Stream.of(operation.getSignature())
                                .map(MBeanParameterInfo::getType)
                                .collect(Collectors.joining(",", "(", ")")));
        assertKept("mbean", Stream.concat(attributes, operations).toList());
    }

    @Test
    void artIndexKeepsItsPublicClassesAndMembers() throws Exception {
        List<Class<?>> classes = publicClassesOfArtIndex();
        assertKept(
                "art-index",
                classes.stream().flatMap(PromisedNamesTest::signaturesOf).toList());

        // A new abstract method would break every implementation that a user has written.
        List<String> promised = promised("art-index");
        assertThat(classes.stream()
                        .filter(type -> promised.contains(type.toGenericString()))
                        .flatMap(type -> Stream.of(type.getMethods()))
                        .filter(method -> Modifier.isAbstract(method.getModifiers()))
                        .filter(method -> classes.contains(method.getDeclaringClass()))
                        .map(Method::toGenericString))
                .isSubsetOf(promised);
    }

    /** Maven puts art-index on the class path as a jar, or as a folder if the build stops before packaging. */
    private static List<Class<?>> publicClassesOfArtIndex() throws Exception {
        Path module = Path.of(
                Heap.class.getProtectionDomain().getCodeSource().getLocation().toURI());
        List<Class<?>> classes = new ArrayList<>();
        try (FileSystem jar = Files.isDirectory(module) ? null : FileSystems.newFileSystem(module)) {
            Path root = jar == null ? module : jar.getPath("/");
            try (Stream<Path> files = Files.find(
                    root, Integer.MAX_VALUE, (file, any) -> file.toString().endsWith(".class"))) {
                for (Path file : files.toList()) {
                    String name =
                            root.relativize(file).toString().replace('/', '.').replaceFirst("\\.class$", "");
                    classes.add(Class.forName(name, false, Heap.class.getClassLoader()));
                }
            }
        }
        return classes.stream().filter(PromisedNamesTest::isPublic).toList();
    }

    private static boolean isPublic(Class<?> type) {
        return Modifier.isPublic(type.getModifiers())
                && (type.getEnclosingClass() == null || isPublic(type.getEnclosingClass()));
    }

    private static Stream<String> signaturesOf(Class<?> type) {
        Stream<String> supertypes = Stream.concat(
                        Stream.ofNullable(type.getGenericSuperclass()), Stream.of(type.getGenericInterfaces()))
                .filter(supertype -> supertype != Object.class)
                .map(supertype -> type.getName() + " is a " + supertype.getTypeName());
        return Stream.of(
                        Stream.of(type.toGenericString()),
                        supertypes,
                        Stream.of(type.getDeclaredFields())
                                .filter(PromisedNamesTest::isVisible)
                                .map(field -> field.toGenericString()),
                        Stream.of(type.getDeclaredConstructors())
                                .filter(PromisedNamesTest::isVisible)
                                .map(made -> made.toGenericString()),
                        Stream.of(type.getDeclaredMethods())
                                .filter(PromisedNamesTest::isVisible)
                                .map(Method::toGenericString))
                .flatMap(signatures -> signatures)
                // The modifier synchronized is not part of the API.
                .map(signature -> signature.replace("synchronized ", ""));
    }

    private static boolean isVisible(Member member) {
        return !member.isSynthetic() && (member.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0;
    }

    private static void assertKept(String list, Collection<String> present) throws IOException {
        Files.write(Files.createDirectories(PRESENT).resolve(list + ".txt"), new TreeSet<>(present));
        assertThat(promised(list))
                .isNotEmpty()
                .filteredOn(name -> !present.contains(name))
                .as("names lost from %s", list)
                .isEmpty();
    }

    private static List<String> promised(String list) throws IOException {
        return Files.readAllLines(PROMISED.resolve(list + ".txt"));
    }
}
