package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.datastax.oss.driver.api.core.servererrors.ReadFailureException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Backs up and restores a node with the real Medusa, which the test installs from PyPI. Needs Python 3.10 to 3.12. */
@EnabledIfSystemProperty(named = "soak", matches = "true")
class MedusaTest {
    private static final String VERSION = "0.31.0";
    private static final Path INSTALLATION = Script.ROOT.resolve("build/medusa-" + VERSION);

    @AutoClose
    private final Node node = new Node(Medium.MEMORY);

    @Test
    void eachOfThreeDifferentialBackupsRestoresToItsOwnRows() throws IOException {
        install();
        Path directory = node.directory();
        // Medusa reads these from cassandra.yaml, and has no defaults for them.
        node.start(
                "--set", "data_file_directories=[" + directory.resolve("data") + "]",
                "--set", "commitlog_directory=" + directory.resolve("commitlog"),
                "--set", "saved_caches_directory=" + directory.resolve("saved_caches"));
        Path configuration = configure();
        node.cql().createKeyspace(KEYSPACE);
        List<ModelTable> tables = List.of(
                new ModelTable(node, KEYSPACE, "indexed", true),
                new ModelTable(node, "spilled"),
                new ModelTable(node, "empty_at_first"));
        // This table's files have the same sizes in every backup, and Medusa compares files only by size.
        node.cql()
                .execute(
                        "CREATE TABLE ks.constant (k int PRIMARY KEY, v int) WITH memtable = 'pmem' AND compression = {'enabled': false}");

        List<List<Map<Integer, Integer>>> backups = new ArrayList<>();
        for (int number = 0; number < 3; number++) {
            tables.subList(0, number == 0 ? 2 : 3).forEach(ModelTable::change);
            node.spill(KEYSPACE, "spilled");
            tables.get(1).change();
            node.cql().execute("INSERT INTO ks.constant (k, v) VALUES (0, ?)", number);
            medusa(configuration, "backup", "--backup-name", "b" + number, "--mode", "differential");
            backups.add(tables.stream().map(ModelTable::rows).toList());
            node.stopAndStart();
        }

        for (int number : new int[] {1, 0, 2}) {
            tables.forEach(ModelTable::change);
            node.cql().disconnect();
            medusa(
                    configuration,
                    "restore-node",
                    "--backup-name",
                    "b" + number,
                    "--in-place",
                    "--temp-dir",
                    node.scratch().toString());
            for (int i = 0; i < tables.size(); i++) {
                ModelTable table = tables.get(i);
                table.expect(backups.get(number).get(i));
                await().atMost(Duration.ofMinutes(1))
                        .ignoreException(ReadFailureException.class)
                        .until(() -> {
                            table.assertIntact();
                            return true;
                        });
            }
            assertThat(node.cql().execute("SELECT v FROM ks.constant").one().getInt(0))
                    .isEqualTo(number);
        }
    }

    private static void install() {
        if (!Files.exists(INSTALLATION.resolve("bin/medusa"))) {
            Script.run(List.of("python3", "-m", "venv", INSTALLATION.toString()))
                    .orFail();
            Script.run(List.of(INSTALLATION.resolve("bin/pip").toString(), "install", "cassandra-medusa==" + VERSION))
                    .orFail();
        }
    }

    private Path configure() throws IOException {
        Path scripts = Script.ROOT.resolve("scripts");
        return Files.writeString(node.scratch().resolve("medusa.ini"), """
                [cassandra]
                config_file = %2$s/conf/cassandra.yaml
                start_cmd = %1$s/node start --dir %2$s
                stop_cmd = %1$s/node stop --dir %2$s
                check_running = %1$s/node status --dir %2$s
                nodetool_executable = %1$s/nodetool
                nodetool_flags = --dir %2$s
                resolve_ip_addresses = False
                use_sudo = False

                [storage]
                storage_provider = local
                base_path = %3$s
                bucket_name = backups
                fqdn = %4$s
                use_sudo_for_restore = False
                """.formatted(
                        scripts, node.directory(), node.scratch(), node.address()));
    }

    private static void medusa(Path configuration, String... arguments) {
        Script.run(Stream.concat(
                                Stream.of(
                                        INSTALLATION.resolve("bin/medusa").toString(),
                                        "--config-file",
                                        configuration.toString()),
                                Stream.of(arguments))
                        .toList())
                .orFail();
    }
}
