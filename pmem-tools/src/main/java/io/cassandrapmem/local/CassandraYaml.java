package io.cassandrapmem.local;

import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.YamlText;
import io.cassandrapmem.overlay.Hooks;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.error.YAMLException;

/**
 * A node's cassandra.yaml: the few settings that Cassandra has no default for, overridden by {@code --set}. Storage
 * paths are left out, as Cassandra derives them from {@code cassandra.storagedir}.
 */
final class CassandraYaml {
    private static final String MEMTABLE = "memtable";
    private static final String CONFIGURATIONS = "configurations";
    private static final String CLASS_NAME = "class_name";

    private CassandraYaml() {}

    /** Refuses a setting that is not YAML, takes the node off loopback, or turns CQL off. Cassandra checks the rest as it starts. */
    static void check(String key, String value) {
        String option = "--set " + key + "=" + value;
        if (key.matches("(listen|rpc|broadcast|broadcast_rpc)_(address|interface)|seed_provider")) {
            throw new Refusal(option + ": a local node stays on loopback. Use --address and --seed.");
        }
        Object parsed;
        try {
            parsed = YamlText.parse(value);
        } catch (YAMLException e) {
            String problem = e instanceof MarkedYAMLException ? ((MarkedYAMLException) e).getProblem() : e.getMessage();
            throw new Refusal(option + " is not valid YAML: " + problem + ".", e);
        }
        if (key.equals("start_native_transport") && !Boolean.TRUE.equals(parsed)) {
            throw new Refusal(option + ": start waits for CQL. Use nodetool disablebinary afterwards.");
        }
        if (key.equals(MEMTABLE)) {
            configurationsIn(value);
        }
    }

    static String render(NodeDirectory directory, NodeOptions options) {
        Map<String, Object> yaml = new LinkedHashMap<>();
        yaml.put("cluster_name", "Local Cluster");
        yaml.put("num_tokens", 4);
        yaml.put("partitioner", "org.apache.cassandra.dht.Murmur3Partitioner");
        yaml.put("endpoint_snitch", "SimpleSnitch");
        yaml.put("commitlog_sync", "periodic");
        yaml.put("commitlog_sync_period", "10000ms");
        yaml.put("listen_address", options.address());
        yaml.put("rpc_address", options.address());
        Map<String, Object> seeds = new LinkedHashMap<>();
        seeds.put(CLASS_NAME, "org.apache.cassandra.locator.SimpleSeedProvider");
        seeds.put("parameters", List.of(Map.of("seeds", options.seed())));
        yaml.put("seed_provider", List.of(seeds));
        // The default provider is a native library that is not among Cassandra's Maven dependencies.
        yaml.put("crypto_provider", List.of(Map.of(CLASS_NAME, "org.apache.cassandra.security.JREProvider")));
        options.settings().forEach((key, value) -> yaml.put(key, YamlText.parse(value)));
        yaml.put(MEMTABLE, Map.of(CONFIGURATIONS, memtableConfigurations(directory, options)));
        return "# Written by scripts/node at every start. Change it with --set and --pmem.\n" + YamlText.render(yaml);
    }

    /** {@code --set memtable=...} adds to the standard configurations. */
    private static Map<Object, Object> memtableConfigurations(NodeDirectory directory, NodeOptions options) {
        Map<Object, Object> configurations = new LinkedHashMap<>();
        configurations.put("skiplist", Map.of(CLASS_NAME, "SkipListMemtable"));
        configurations.put("trie", Map.of(CLASS_NAME, "TrieMemtable"));
        if (!options.isStock()) {
            Map<String, Object> pmem = new LinkedHashMap<>();
            pmem.put(CLASS_NAME, Hooks.MEMTABLE_CLASS);
            pmem.put("parameters", options.engineParameters(directory));
            configurations.put("pmem", pmem);
        }
        configurations.put("default", Map.of("inherits", "skiplist"));
        String given = options.settings().get(MEMTABLE);
        if (given != null) {
            configurations.putAll(configurationsIn(given));
        }
        return configurations;
    }

    private static Map<?, ?> configurationsIn(String memtableSetting) {
        Object configurations = YamlText.at(YamlText.parse(memtableSetting), CONFIGURATIONS);
        if (!(configurations instanceof Map)) {
            throw new Refusal("--set memtable takes {configurations: {NAME: ...}}, not '" + memtableSetting + "'.");
        }
        return (Map<?, ?>) configurations;
    }
}
