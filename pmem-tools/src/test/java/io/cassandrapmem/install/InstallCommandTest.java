package io.cassandrapmem.install;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Maps;
import com.google.common.hash.Hashing;
import com.google.common.io.MoreFiles;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.FailingCall;
import io.cassandrapmem.art.llpl.FailingCall.Call;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.YamlText;
import io.cassandrapmem.overlay.Hooks;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.store.Store;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the installer's changes to files. The jars here are fakes; {@code ReleaseTest} starts a real installation. */
class InstallCommandTest {
    private static final String USUAL = """
            # Mine – with a dash, and a 🙂
            cluster_name: 'Mine'
            memtable:
              configurations:   # all of them
                skiplist:
                  class_name: SkipListMemtable
                default:
                  inherits: skiplist

            # The end
            """;
    private static final String[] ON_DISK = {"--pmem", "directory=/var/lib/my heap", "--unchecked"};

    private static final int AT_REMOVEDIR = 0x200;
    private static final int EINVAL = 22;

    @TempDir
    private Path top;

    private Path home;
    private Path yaml;
    private Path environment;

    @BeforeEach
    void layOut() throws IOException {
        for (String file :
                List.of("lib/overlay/overlay.jar", "lib/engine/pmem-engine.jar", "build/pmdk/libpmem.so.1")) {
            write(top.resolve("release").resolve(file), file);
        }
        System.setProperty("cassandrapmem.root", top.resolve("release").toString());
        System.setProperty("cassandrapmem.lib", top.resolve("release/lib").toString());
        home = top.resolve("my cassandra");
        writeCassandra(home.resolve("lib"), Hooks.builtFor());
        configureIn(home.resolve("conf"));
    }

    static Stream<String> yamls() {
        return Stream.of(
                USUAL,
                USUAL.replace("\n", "\r\n"),
                "\uFEFF" + USUAL,
                USUAL.replace("  ", "    "),
                USUAL.replace("memtable:", "\"memtable\" :"),
                "cluster_name: Mine\n# memtable:\n",
                "cluster_name: Mine",
                "memtable:\nnum_tokens: 4\n",
                "---\ncluster_name: Mine\n...\n# After the end\n",
                "%YAML 1.1\r\n---\r\n" + USUAL.replace("\n", "\r\n") + "...",
                "  cluster_name: Mine\n  num_tokens: 4\n",
                "cluster_name: |\n  Mine",
                "memtable: {configurations: {trie: {class_name: TrieMemtable}}} # one line\nnum_tokens: 4\n",
                "memtable:\r\n  configurations: {\r\n    trie: {class_name: TrieMemtable}\r\n  }\r\n",
                "memtable: {}",
                "memtable: !!map {  configurations: {}}",
                "{\"cluster_name\": \"Mine\"}\n",
                "memtable: null\n",
                "memtable:\n  configurations: ~\n",
                "mine: &mine\n  trie: {class_name: TrieMemtable}\nmemtable:\n  configurations: *mine\n",
                "mine: &mine\n  memtable:\n    configurations:\n      trie:\n        inherits: default\n<<: *mine\n",
                "num_tokens: 4\r\nmemtable:\r\n  configurations:",
                "");
    }

    @ParameterizedTest
    @MethodSource("yamls")
    void itAddsItsConfigurationOnceAndTakesItOutWithoutATrace(String original) throws IOException {
        write(yaml, original);
        Map<Path, String> before = files();

        install(ON_DISK);
        assertThat(YamlText.mapAt(YamlText.parse(Files.readString(yaml)), "memtable", "configurations", "pmem"))
                .isEqualTo(Map.of(
                        "class_name",
                        Hooks.MEMTABLE_CLASS,
                        "parameters",
                        Map.of("directory", "/var/lib/my heap", "size", "4GiB")));
        assertThat(Files.readString(yaml).lines())
                .containsAll(
                        original.lines().filter(line -> !line.contains("{")).toList());
        assertThat(home.resolve("lib/pmem/overlay/overlay.jar")).exists();
        assertThat(environment).content(StandardCharsets.ISO_8859_1).contains("lib/pmem/overlay/*", "lib/pmem/pmdk");

        Map<Path, String> installed = files();
        assertThat(install(ON_DISK)).contains("nothing to change");
        assertThat(install("--unchecked")).contains("nothing to change");
        assertThat(install("--uninstall", "--dry-run")).contains("Delete", "dry run");
        assertThat(files()).isEqualTo(installed);

        install("--uninstall");
        assertThat(files()).isEqualTo(before);
        assertThat(install("--uninstall")).contains("nothing to change");
    }

    /**
     * The fixture has {@code cassandra.yaml} and {@code cassandra-env.sh} as they were before and after the first
     * release's installer ran, and the names of the files that the installer added.
     */
    @Test
    void anInstallationOfTheFirstReleaseIsUpgradedAndThenRemovedWithoutATrace() throws IOException {
        Path fixture = Path.of("src/test/resources/format-1-installation");
        copyConfiguration(fixture.resolve("conf-before"));
        Map<Path, String> before = files();
        copyConfiguration(fixture.resolve("conf"));
        for (String file : Files.readAllLines(fixture.resolve("files.txt"))) {
            write(home.resolve(file), "of the first release");
        }

        install();

        assertThat(yaml).hasSameBinaryContentAs(fixture.resolve("conf/cassandra.yaml"));
        assertThat(Files.readAllLines(environment))
                .filteredOn(line -> line.startsWith("CLASSPATH="))
                .hasSize(1);
        assertThat(EngineFolder.filesUnder(home.resolve("lib/pmem")).keySet())
                .map(Path::toString)
                .containsExactly("engine/pmem-engine.jar", "overlay/overlay.jar", "pmdk/libpmem.so.1");
        install("--uninstall");
        assertThat(files()).isEqualTo(before);
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-16LE", "UTF-16BE"})
    void aYamlInUtf16StaysSo(Charset charset) throws IOException {
        Files.writeString(yaml, "\uFEFF" + USUAL, charset);
        Map<Path, String> before = files();

        install(ON_DISK);
        assertThat(yaml).content(charset).contains(Hooks.MEMTABLE_CLASS, "cluster_name");

        install("--uninstall");
        assertThat(files()).isEqualTo(before);
    }

    @Test
    void aPlaceThatCannotHoldAHeapIsRefused() throws IOException {
        Path commitLog = Files.createDirectory(top.resolve("log"));
        write(yaml, USUAL + "commitlog_directory: " + commitLog + "\n");
        Map.of(
                        yaml,
                        "is not a directory",
                        "/proc/heap",
                        "/proc",
                        commitLog,
                        "commitlog_directory",
                        Files.createSymbolicLink(top.resolve("link"), commitLog) + "/heap",
                        "commitlog_directory",
                        home.resolve("data/hints"),
                        "hints_directory",
                        home.resolve("data/data"),
                        "is a data directory",
                        "$HOME/heap",
                        "has $HOME in its name",
                        top + "/${USER}/heap",
                        "has ${USER} in its name",
                        "/dev/dax99.9",
                        "not a devdax device")
                .forEach((place, message) -> assertThatCode(() ->
                                assertRefused(message, "--pmem", "directory=" + place, "--pmem", "durability=process"))
                        .doesNotThrowAnyException());
        assertRefused("is more than all of", "--pmem", "size=7TiB", "--pmem", "durability=process");

        install("--pmem", "size=7TiB", "--pmem", "durability=process", "--unchecked");
        assertRefused("is more than all of");
    }

    @Test
    void cassandrasToolsGetTheEngineToo() throws IOException {
        List<Path> scripts = List.of(
                write(home.resolve("bin/cassandra.in.sh"), "CLASSPATH=a\n"),
                write(home.resolve("tools/bin/cassandra.in.sh"), "CLASSPATH=b\n"));
        Map<Path, String> before = files();

        install(ON_DISK);
        assertThat(scripts).allSatisfy(script -> assertThat(script).content().contains("lib/pmem/overlay/*"));

        install("--uninstall");
        assertThat(files()).isEqualTo(before);
    }

    @Test
    void aDryRunShowsTheChangesAndMakesNone() throws IOException {
        Map<Path, String> before = files();

        assertThat(install("--dry-run", ON_DISK[0], ON_DISK[1], ON_DISK[2]))
                .contains("lib/pmem", "CLASSPATH=", "size: 4GiB", "dry run");
        assertThat(files()).isEqualTo(before);
    }

    @Test
    void aLaterReleaseReplacesTheJarsAndKeepsWhatTheUserHasEdited() throws IOException {
        install(ON_DISK);
        String edited = Files.readString(yaml).replace("4GiB", "1 TB  # we grew") + "num_tokens: 8\n";
        write(yaml, edited);
        write(environment, Files.readString(environment, StandardCharsets.ISO_8859_1) + "\nLATER=1\n");
        Files.move(top.resolve("release/lib/overlay/overlay.jar"), top.resolve("release/lib/overlay/newer.jar"));

        install("--unchecked");
        assertThat(yaml).usingCharset(UTF_8).hasContent(edited);
        assertThat(home.resolve("lib/pmem/overlay").toFile().list()).containsExactly("newer.jar");
        assertRefused("configures the engine already", "--pmem", "size=8GiB", "--unchecked");

        install("--uninstall");
        assertThat(yaml).usingCharset(UTF_8).hasContent(USUAL + "num_tokens: 8\n");
        assertThat(environment).content(StandardCharsets.ISO_8859_1).endsWith("MAX_HEAP_SIZE=1G\nLATER=1\n");
    }

    @Test
    void aPackagesOwnScriptSaysWhereItsConfigurationAndDataAre() throws IOException {
        home = top.resolve("usr/share/cassandra");
        writeCassandra(home, Hooks.builtFor());
        Files.createSymbolicLink(
                home.resolve("apache-cassandra.jar"), Path.of("apache-cassandra-" + Hooks.builtFor() + ".jar"));
        write(home.resolve("lib/guava.jar"), "");
        write(
                home.resolve("cassandra.in.sh"),
                "CASSANDRA_CONF=/etc/cassandra\ncassandra_storagedir=/var/lib/cassandra\n");
        configureIn(top.resolve("etc/cassandra"));

        install("--pmem", "durability=process", "--unchecked");
        assertThat(yaml).content(UTF_8).contains("directory: /var/lib/cassandra/data/pmem-heaps/pmem.heap");

        write(top.resolve("var/lib/cassandra/data/pmem-heaps/pmem-holds-rows.db"), "");
        assertRefused("holds rows", "--uninstall");
    }

    @Test
    void theHeapAndItsRecordsAreLookedForWhereTheDataIs() throws IOException {
        write(
                yaml,
                "data_file_directories: [/srv/one, /srv/two]\nlocal_system_data_file_directory: " + top + "/system\n");

        install("--unchecked");
        assertThat(yaml).content(UTF_8).contains("directory: /srv/one/pmem-heaps/pmem.heap");

        write(top.resolve("system/pmem-heaps/pmem-holds-rows.db"), "");
        assertRefused("holds rows", "--uninstall");
    }

    @Test
    void badInputChangesNothing() throws IOException {
        assertRefused("Did you mean size?", "--pmem", "sise=1g");
        assertRefused("Did you mean --dry-run?", "--dryrun");
        assertRefused("durability=process", "--pmem", "directory=/dev/shm/heap");
        assertRefused("--conf", "--conf", top.toString());
        write(yaml, USUAL.replace("skiplist", "pmem"));
        assertRefused("has a memtable configuration 'pmem'", ON_DISK);
        write(yaml, "a: [\n");
        assertRefused("not valid YAML", ON_DISK);
        write(yaml, USUAL + "# >>> cassandra-pmem\n");
        assertRefused("Mend it by hand", ON_DISK);
    }

    @ParameterizedTest
    @ValueSource(strings = {"4.1.9", "5.0.2", "5.1.0"})
    void aReleaseThatThePatchesAreNotForIsRefused(String version) throws IOException {
        writeCassandra(home.resolve("lib"), version);
        assertRefused("Remove all but one", ON_DISK);
        Files.delete(home.resolve("lib/apache-cassandra-" + Hooks.builtFor() + ".jar"));
        assertRefused("does not fit Cassandra " + version, ON_DISK);
    }

    @Test
    void itIsNotUninstalledIfThatWouldCostRowsOrSettings() throws IOException {
        install(ON_DISK);
        String installed = Files.readString(yaml);
        write(yaml, installed.replace("    # <<<", "    mine:\n      class_name: TrieMemtable\n    # <<<"));
        assertRefused("settings of yours", "--uninstall");
        write(yaml, installed.replace("    default:", "    mine:\n      inherits: pmem\n    default:"));
        assertRefused("'mine'", "--uninstall");

        write(yaml, installed);
        write(home.resolve("data/data/pmem-heaps/pmem.refill"), "");
        assertRefused("was reset", "--uninstall");
    }

    @Test
    void theHeapItselfIsAskedForRows() throws IOException {
        Path heap = top.resolve("heap");
        RandomRows.initializeCassandra();
        HeapOptions options = new HeapOptions(HeapOptions.MIN_SIZE_BYTES).durability(Durability.PROCESS);
        try (Heap open = Heap.open(LlplMedium.open(new HeapPath(heap)), options)) {
            new PlainTable(Store.open(open, occupied -> {}), new FakeClock()).insert(1, IntStream.of(1));
        }
        install("--pmem", "directory=" + heap, "--pmem", "durability=process");

        assertRefused("holds rows of ks.t", "--uninstall");
    }

    /**
     * The installer undoes nothing when a system call fails, so a failed call leaves the same files as a kill would.
     */
    @Test
    void anUpgradeThatIsCutOffLeavesEachFileOldOrNewAndTheNextRunFinishes() throws Throwable {
        install(ON_DISK);
        Map<Path, String> installed = files();
        List<FailingCall> cuts = new ArrayList<>();
        for (Path file : List.of(yaml, environment)) {
            cuts.add(new FailingCall(Call.WRITE, FailingCall.EIO).where(2, (int) Files.size(file)));
        }
        Stream.of(Call.MKDIR, Call.CHMOD, Call.FSYNC, Call.RENAME, Call.UNLINKAT)
                .forEach(call -> cuts.add(new FailingCall(call, FailingCall.EIO)));

        for (FailingCall cut : cuts) {
            configureIn(home.resolve("conf"));
            write(home.resolve("lib/pmem/engine/pmem-engine.jar"), "of an earlier release");
            write(home.resolve("lib/pmem/overlay/overlay.jar"), "of an earlier release");
            Map<Path, String> before = files();

            cut.during(
                    () -> assertThatThrownBy(() -> install(ON_DISK), "%s", cut).isNotNull());
            Map<Path, String> left = files();
            for (Path part : List.of(yaml, environment, home.resolve("lib/pmem"))) {
                assertThat(under(part, left))
                        .as("%s after %s", part, cut)
                        .isIn(under(part, before), under(part, installed));
            }
            install(ON_DISK);
            assertThat(files()).as("after %s", cut).isEqualTo(installed);
        }
    }

    @Test
    void anUninstallThatIsCutOffLeavesNoPartOfTheEngineInItsFolder() throws Throwable {
        Map<Path, String> before = files();
        install(ON_DISK);
        new FailingCall(Call.UNLINKAT, FailingCall.EIO)
                .where(2, AT_REMOVEDIR)
                .during(() -> assertThatThrownBy(() -> install("--uninstall")).isInstanceOf(IOException.class));
        assertThat(home.resolve("lib/pmem")).doesNotExist();
        install("--uninstall");
        assertThat(files()).isEqualTo(before);
    }

    @Test
    void theFolderIsReplacedWhereTheFileSystemCannotExchangeTwo() throws Throwable {
        install(ON_DISK);
        Map<Path, String> installed = files();
        write(home.resolve("lib/pmem/engine/pmem-engine.jar"), "of an earlier release");
        new FailingCall(Call.RENAMEAT2, EINVAL)
                .during(() -> assertThatCode(() -> install(ON_DISK)).doesNotThrowAnyException());
        assertThat(files()).isEqualTo(installed);
    }

    @Test
    void linksAndModesStay() throws IOException {
        Path target = Files.move(yaml, top.resolve("managed.yaml"));
        Files.createSymbolicLink(yaml, target);
        Files.setPosixFilePermissions(target, PosixFilePermissions.fromString("rw-r-----"));
        Path twin = Files.createLink(top.resolve("twin.sh"), environment);

        install(ON_DISK);
        assertThat(yaml).isSymbolicLink().content(UTF_8).contains("cassandra-pmem");
        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(target)))
                .isEqualTo("rw-r-----");
        assertThat(Files.isSameFile(twin, environment)).isTrue();
        assertThat(MoreFiles.listFiles(yaml.getParent())).containsExactlyInAnyOrder(yaml, environment);
    }

    @Test
    void aFileThatMustBeWrittenInPlaceIsRestoredByTheNextRunUnlessItWasEdited() throws Throwable {
        Files.createLink(top.resolve("twin.yaml"), yaml);
        install(ON_DISK);
        Map<Path, String> installed = files();
        byte[] whole = Files.readAllBytes(yaml);

        for (int length : new int[] {0, 30, whole.length / 2, whole.length}) {
            cutOffWhileWritingYamlInPlace();
            Files.write(yaml, Arrays.copyOf(whole, length));
            Map<Path, String> left = files();
            assertThat(install("--dry-run")).contains("Restore " + yaml);
            assertThat(files()).isEqualTo(left);
            assertThat(install(ON_DISK)).contains("Restore " + yaml);
            assertThat(files()).isEqualTo(installed);
        }
        cutOffWhileWritingYamlInPlace();
        write(yaml, "cluster_name: Mended by hand\n");
        assertRefused("cassandra.yaml.before-pmem", ON_DISK);
    }

    private void cutOffWhileWritingYamlInPlace() throws Throwable {
        write(yaml, USUAL);
        new FailingCall(Call.FDATASYNC, FailingCall.EIO)
                .during(() -> assertThatThrownBy(() -> install(ON_DISK)).hasMessageContaining("run this again"));
    }

    private static Map<Path, String> under(Path part, Map<Path, String> files) {
        return Maps.filterKeys(files, file -> file.startsWith(part));
    }

    private void assertRefused(String message, String... options) throws IOException {
        Map<Path, String> before = files();
        assertThatThrownBy(() -> install(options)).isInstanceOf(Refusal.class).hasMessageContaining(message);
        assertThat(files()).isEqualTo(before);
    }

    private String install(String... options) throws IOException {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        PrintStream stream = new PrintStream(output, true, UTF_8);
        Program.run(
                new InstallCommand(),
                new Console(stream, stream),
                Stream.concat(Stream.of(home + "/"), Stream.of(options)).toArray(String[]::new));
        return output.toString(UTF_8);
    }

    private Map<Path, String> files() throws IOException {
        Map<Path, String> files = new TreeMap<>();
        for (Path file : EngineFolder.filesUnder(top).values()) {
            files.put(file, MoreFiles.asByteSource(file).hash(Hashing.crc32()).toString());
        }
        return files;
    }

    private void copyConfiguration(Path from) throws IOException {
        for (Path file : List.of(yaml, environment)) {
            Files.write(file, Files.readAllBytes(from.resolve(file.getFileName())));
        }
    }

    private void configureIn(Path conf) throws IOException {
        yaml = write(conf.resolve("cassandra.yaml"), USUAL);
        environment = Files.writeString(
                conf.resolve("cassandra-env.sh"), "# Café, in Latin-1\nMAX_HEAP_SIZE=1G", StandardCharsets.ISO_8859_1);
    }

    private static void writeCassandra(Path folder, String version) throws IOException {
        Path path = Files.createDirectories(folder).resolve("apache-cassandra-" + version + ".jar");
        try (JarOutputStream jar = new JarOutputStream(Files.newOutputStream(path))) {
            jar.putNextEntry(new JarEntry("org/apache/cassandra/config/version.properties"));
            jar.write(("CassandraVersion=" + version).getBytes(UTF_8));
        }
    }

    private static Path write(Path file, String text) throws IOException {
        MoreFiles.createParentDirectories(file);
        return Files.writeString(file, text);
    }
}
