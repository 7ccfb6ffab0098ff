package io.cassandrapmem.local;

import com.google.common.net.InetAddresses;
import io.cassandrapmem.cli.HeapParameters;
import io.cassandrapmem.cli.KeyValue;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.UserInput;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A node's options: the result of all its {@code node start} command lines so far. Not thread-safe. */
final class NodeOptions {

    /** Matches the name of a JVM option that has a value: -Xmx, -Dname, -XX:Name. Any other option's name is the whole option. */
    private static final Pattern JVM_OPTION_NAME = Pattern.compile("(-X(?:mx|ms|mn|ss)|-D[^=]+|-XX:[^=]+).*");

    private String address = "127.0.0.1";
    private @Nullable String seed;
    private boolean stock;
    private final HeapParameters engineParameters = new HeapParameters();
    private final Map<String, String> settings = new LinkedHashMap<>();
    private final Map<String, String> jvmOptions = new LinkedHashMap<>();

    /** Checks the options of a command line, and lets each replace the present option of the same name. */
    void update(StartOptions given) {
        given.forgotten.forEach(this::forget);
        given.jvmOptions.forEach(this::setJvmOption);
        given.settings.forEach(this::setSetting);
        given.address.ifPresent(value -> address = loopback("--address", value));
        given.seed.ifPresent(value -> seed = loopback("--seed", value));
        if (given.stock && given.noStock) {
            throw new Refusal("--stock and --no-stock contradict each other. Give one of them.");
        }
        stock = given.stock || (stock && !given.noStock);
        engineParameters.update(given.parameters);
    }

    /** Returns a command line from which {@link #update} rebuilds these options. */
    List<String> toArguments() {
        List<String> arguments = new ArrayList<>();
        arguments.add("--address=" + address);
        if (seed != null) {
            arguments.add("--seed=" + seed);
        }
        if (stock) {
            arguments.add("--stock");
        }
        engineParameters.given().forEach((key, value) -> arguments.add("--pmem=" + key + "=" + value));
        settings.forEach((key, value) -> arguments.add("--set=" + key + "=" + value));
        jvmOptions.values().forEach(option -> arguments.add("--jvm=" + option));
        return arguments;
    }

    String address() {
        return address;
    }

    String seed() {
        return seed == null ? address : seed;
    }

    boolean servesCql() {
        return !jvmOptions.containsValue("-Dcassandra.start_native_transport=false");
    }

    boolean hasJmxOverTls() {
        return jvmOptions.containsValue("-Dcom.sun.management.jmxremote.ssl=true");
    }

    boolean isStock() {
        return stock;
    }

    /** Returns the parameters as typed, with defaults added. The engine validates them when the node starts. */
    Map<String, String> engineParameters(NodeDirectory directory) {
        return engineParameters.orDefaults(directory.defaultHeap());
    }

    Path heap(NodeDirectory directory) {
        String given = engineParameters.given().get(HeapSettings.DIRECTORY);
        return given == null ? directory.defaultHeap() : Path.of(given);
    }

    /** Returns the {@code --set} options. Each value is YAML text. */
    Map<String, String> settings() {
        return Collections.unmodifiableMap(settings);
    }

    /** Returns each whole {@code --jvm} option, keyed by its name. */
    Map<String, String> jvmOptions() {
        return Collections.unmodifiableMap(jvmOptions);
    }

    private void setSetting(KeyValue setting) {
        CassandraYaml.check(setting.key, setting.value);
        settings.put(setting.key, setting.value);
    }

    private void setJvmOption(String option) {
        if (!option.startsWith("-") || option.matches("--add-(opens|exports|modules)|-cp|-classpath")) {
            throw new Refusal("--jvm " + option + " is not a whole JVM option. Give one word that starts with a dash,"
                    + " such as -Xmx4g or --add-opens=java.base/java.net=ALL-UNNAMED.");
        }
        String name = jvmOptionName(option);
        if (name.matches("-D(cassandra\\.jmx\\.remote|com\\.sun\\.management\\.jmxremote)\\.port")) {
            throw new Refusal("--jvm " + option + " would open JMX to the network, and a local node listens on"
                    + " loopback only. Use -Dcassandra.jmx.local.port.");
        }
        jvmOptions.put(name, option);
    }

    private void forget(String key) {
        if (!engineParameters.forget(UserInput.key(key))
                && settings.remove(UserInput.key(key)) == null
                && jvmOptions.remove(jvmOptionName(key)) == null) {
            throw new Refusal("--forget " + key + ": the node remembers no such option. It has: "
                    + String.join(" ", toArguments()));
        }
    }

    private static String jvmOptionName(String option) {
        Matcher name = JVM_OPTION_NAME.matcher(option.replaceFirst("^-XX:[+-]", "-XX:"));
        return name.matches() ? name.group(1) : option;
    }

    private static String loopback(String option, String value) {
        if (!value.startsWith("127.") || !InetAddresses.isInetAddress(value) || value.equals("127.0.0.0")) {
            throw new Refusal(option + " " + value + " is not a loopback address. Use one such as 127.0.0.2.");
        }
        return value;
    }
}
