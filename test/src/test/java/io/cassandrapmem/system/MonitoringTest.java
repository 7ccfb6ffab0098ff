package io.cassandrapmem.system;

import static io.cassandrapmem.system.SampleTable.KEYSPACE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/**
 * Tests the files in {@code config/monitoring} with the real jmx_exporter. A soak adds the real Prometheus, which it
 * unpacks from the distribution's packages.
 */
class MonitoringTest {
    private static final Path CONFIG = Script.ROOT.resolve("config/monitoring");
    private static final Path ALERT_TESTS = Script.ROOT.resolve("test/src/test/resources/monitoring/alerts-test.yaml");
    private static final Path PROMETHEUS = Script.ROOT.resolve("build/prometheus");
    private static final String EXPORTER = Node.ADDRESS + ":9404";
    private static final String SERVER = Node.ADDRESS + ":9090";

    @AutoClose
    private static final Node NODE = new Node(Medium.MEMORY);

    private static Blobs table;

    @BeforeAll
    static void start() {
        Path agent = Script.ROOT.resolve("test/target/exporter/jmx_prometheus_javaagent.jar");
        NODE.start("--jvm", "-javaagent:" + agent + "=" + EXPORTER + ":" + CONFIG.resolve("jmx_exporter.yaml"));
        NODE.cql().createKeyspace(KEYSPACE);
        table = new Blobs(NODE, "t", "memtable = 'pmem'");
        table.put(0, 10, k -> 100, 0);
        await().atMost(Duration.ofMinutes(1))
                .until(() -> get(EXPORTER + "/metrics").contains("cassandra_pmemtable"));
    }

    @Test
    void theExporterHasEveryMetricThatAnAlertOrTheDashboardNames() throws IOException {
        String metrics = get(EXPORTER + "/metrics");

        String users =
                Files.readString(CONFIG.resolve("alerts.yaml")) + Files.readString(CONFIG.resolve("dashboard.json"));
        assertThat(matches("(cassandra_\\w+)", users))
                .hasSizeGreaterThan(30)
                .allSatisfy(name -> assertThat(metrics).contains("\n" + name + "{"));
        assertThat(metrics)
                .contains(
                        "cassandra_pmemtable_partitions{keyspace=\"ks\",table=\"t\"} 10.0",
                        "cassandra_table_percentrepaired{keyspace=\"ks\",table=\"t\"} 0.0",
                        "cassandra_pmemheap_takeswrites{heap=\"pmem\"} 1.0",
                        "# TYPE cassandra_pmemheap_commits_total counter",
                        "# TYPE cassandra_pmemtable_shortpathreplicahits_total counter",
                        "# TYPE cassandra_pmemtable_shortpathhitrate gauge");
    }

    @Test
    void everyAlertHasATest() throws IOException {
        assertThat(matches("alertname=\"(\\w+)\"", Files.readString(ALERT_TESTS)))
                .isNotEmpty()
                .isEqualTo(matches("alert: (\\w+)", Files.readString(CONFIG.resolve("alerts.yaml"))));
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void eachAlertFiresForTheIllNodeOnly() {
        assertThat(Script.run(List.of(program("promtool"), "test", "rules", ALERT_TESTS.toString()))
                        .orFail())
                .contains("SUCCESS");
    }

    @Test
    @EnabledIfSystemProperty(named = "soak", matches = "true")
    void prometheusAnswersEveryQueryOfTheDashboard() throws IOException {
        Path configuration = Files.writeString(
                NODE.scratch().resolve("prometheus.yaml"), """
                global: {scrape_interval: 3s}
                rule_files: ['%s']
                scrape_configs: [{job_name: cassandra, static_configs: [{targets: ['%s']}]}]
                """.formatted(CONFIG.resolve("alerts.yaml"), EXPORTER));
        Process prometheus = new ProcessBuilder(
                        program("prometheus"),
                        "--config.file=" + configuration,
                        "--storage.tsdb.path=" + NODE.scratch().resolve("prometheus"),
                        "--web.listen-address=" + SERVER)
                .redirectErrorStream(true)
                .redirectOutput(
                        Script.ROOT.resolve("test/target/prometheus.log").toFile())
                .start();
        try {
            List<String> queries = new ObjectMapper()
                    .readTree(CONFIG.resolve("dashboard.json").toFile())
                    .findValuesAsText("expr");
            assertThat(queries).hasSizeGreaterThan(20);
            for (String query : queries) {
                String filledIn = query.replace("$__rate_interval", "1m").replaceAll("\\$(instance|keyspace)", ".*");
                await().atMost(Duration.ofMinutes(1))
                        .pollDelay(Duration.ZERO)
                        .ignoreExceptionsInstanceOf(IOException.class)
                        .untilAsserted(() -> {
                            table.put(0, 10, k -> 100, 0);
                            assertThat(answerTo(filledIn))
                                    .as(query)
                                    .isNotEmpty()
                                    .noneMatch(series -> series.path("value")
                                            .path(1)
                                            .asText()
                                            .equals("NaN"));
                        });
            }
        } finally {
            prometheus.destroyForcibly().onExit().join();
        }
    }

    private static JsonNode answerTo(String query) throws IOException {
        return new ObjectMapper()
                .readTree(get(SERVER + "/api/v1/query?query=" + URLEncoder.encode(query, UTF_8)))
                .at("/data/result");
    }

    private static String program(String name) {
        Path path = PROMETHEUS.resolve("usr/bin").resolve(name);
        if (!Files.exists(path)) {
            String unpack = "source \"$0\" && unpack_packages \"$1\" prometheus golang-github-prometheus";
            Script.run(List.of(
                            "bash",
                            "-c",
                            unpack,
                            Script.ROOT.resolve("scripts/lib/packages.sh").toString(),
                            PROMETHEUS.toString()))
                    .orFail();
        }
        return path.toString();
    }

    private static List<String> matches(String regex, String text) {
        return Pattern.compile(regex)
                .matcher(text)
                .results()
                .map(match -> match.group(1))
                .distinct()
                .toList();
    }

    private static String get(String address) throws IOException {
        try (InputStream answer = URI.create("http://" + address).toURL().openStream()) {
            return new String(answer.readAllBytes(), UTF_8);
        }
    }
}
