package io.cassandrapmem.local;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NodeOptionsTest {
    private static final NodeDirectory DIRECTORY = new NodeDirectory(Path.of("/srv/my node"));

    static NodeOptions options(String... words) {
        NodeOptions options = new NodeOptions();
        options.update(Program.populate(new StartOptions(), words));
        return options;
    }

    private static List<String> command(String... words) {
        return JvmCommand.of(DIRECTORY, options(words), name -> "<" + name + ">");
    }

    @Test
    void aNodeIsByDefaultItsOwnSeedWithAHeapInItsDirectory() {
        NodeOptions options = options("--address", "127.0.0.5");

        assertThat(options.seed()).isEqualTo("127.0.0.5");
        assertThat(options.engineParameters(DIRECTORY))
                .containsOnly(entry("directory", "/srv/my node/pmem"), entry("size", "4GiB"));
    }

    @Test
    void anOptionGivenAgainReplacesOnlyItsNamesake() {
        NodeOptions options = options("--pmem size=1g --pmem when_full=reject --set num_tokens=1 --set cdc_enabled=true"
                .concat(" --jvm -Xmx1g --jvm -Da=1 --jvm -Db=1 --jvm -XX:+UseNUMA")
                .split(" "));

        options.update(Program.populate(
                new StartOptions(),
                "--pmem size=2g --set num_tokens=2 --jvm -Xmx3g --jvm=-Da=2 --jvm -XX:-UseNUMA".split(" ")));

        assertThat(options.engineParameters(DIRECTORY)).contains(entry("size", "2g"), entry("when_full", "reject"));
        assertThat(options.settings()).containsOnly(entry("num_tokens", "2"), entry("cdc_enabled", "true"));
        assertThat(options.jvmOptions().values()).containsExactly("-Xmx3g", "-Da=2", "-Db=1", "-XX:-UseNUMA");
    }

    @Test
    void forgettingRestoresTheDefaults() {
        NodeOptions options = options("--pmem size=1g --set num_tokens=1 --jvm -Xmx1g --stock".split(" "));

        options.update(Program.populate(
                new StartOptions(), "--forget size --forget num_tokens --forget -Xmx --no-stock".split(" ")));

        assertThat(options.toArguments()).isEqualTo(options().toArguments());
    }

    @Test
    void engineParametersPassUntouchedButForARelativeDirectory() {
        NodeOptions options = options("--pmem", "size=64 GB", "--pmem", "odd=a=b", "--pmem", "directory=heap");

        assertThat(options.engineParameters(DIRECTORY))
                .containsOnly(
                        entry("size", "64 GB"),
                        entry("odd", "a=b"),
                        entry("directory", Path.of("heap").toAbsolutePath().toString()));
    }

    @Test
    void optionsAreTakenAsPeopleTypeThem() {
        NodeOptions typed =
                options("--pmem", "Directory='~/my heap/'", "--pmem=SIZE = 1g\r", "--set", "Num-Tokens=2", "--stock\r");
        NodeOptions clean = options(
                "--pmem",
                "directory=" + System.getenv("HOME") + "/my heap",
                "--pmem",
                "size=1g",
                "--set",
                "num_tokens=2",
                "--stock");

        assertThat(typed.toArguments()).isEqualTo(clean.toArguments());
    }

    @Test
    void eachAddressHasItsOwnJmxPort() {
        assertThat(new Ports(options()).jmx()).isEqualTo(7199);
        assertThat(new Ports(options("--address", "127.0.0.12")).jmx()).isEqualTo(7210);
        assertThat(new Ports(options("--jvm", Ports.JMX_OPTION + "=7777")).jmx())
                .isEqualTo(7777);
    }

    @Test
    void aChoiceOfJavaHeapOrCollectorDisplacesTheDefault() {
        assertThat(command()).contains("-Xmx2g", "-XX:+UseG1GC");
        assertThat(command("--jvm", "-Xms4g", "--jvm", "-XX:+UseZGC"))
                .contains("-Xms4g", "-XX:+UseZGC")
                .doesNotContain("-Xmx2g", "-XX:+UseG1GC");
    }

    @Test
    void aStockNodeRunsOnCassandrasJarsAlone() {
        assertThat(command()).endsWith("<cassandrapmem.classpath.engine>", JvmCommand.MAIN_CLASS);
        assertThat(command("--stock")).endsWith("<cassandrapmem.classpath.stock>", JvmCommand.MAIN_CLASS);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --frobnicate                           | unknown option '--frobnicate'
            --pmen size=1g                         | Did you mean --pmem?
            --address                              | missing required parameter for option '--address'
            --address=                             | '--address': the value is empty
            --address 0.0.0.0                      | not a loopback address
            --address 127.0.0.256                  | not a loopback address
            --seed 192.0.2.1                       | not a loopback address
            --pmem size                            | takes KEY=VALUE
            --set =1                               | takes KEY=VALUE
            --set hinted_handoff_enabled=[true     | is not valid YAML
            --set rpc_address=0.0.0.0              | stays on loopback
            --set start_native_transport=false     | start waits for CQL
            --set memtable=trie                    | takes {configurations
            --set storage_port=many                | must be a port
            --jvm Xmx1g                            | not a whole JVM option
            --jvm -Dcassandra.jmx.remote.port=7199 | loopback only
            --stock --no-stock                     | contradict
            --forget size                          | remembers no such option
            """)
    void badInputIsRefusedByName(String words, String message) {
        assertThatThrownBy(() -> new Ports(options(words.split(" "))))
                .isInstanceOf(Refusal.class)
                .hasMessageContaining(message);
    }
}
