package io.cassandrapmem.install;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.YamlText;
import io.cassandrapmem.overlay.Hooks;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.error.YAMLException;
import org.yaml.snakeyaml.nodes.MappingNode;
import org.yaml.snakeyaml.nodes.Node;
import org.yaml.snakeyaml.nodes.NodeTuple;
import org.yaml.snakeyaml.nodes.ScalarNode;

/**
 * A user's {@code cassandra.yaml}. The file is edited as text, so that comments and layout stay. Each edited text is
 * parsed again to check that the edit has changed the memtable configuration {@code pmem} and nothing else.
 */
final class YamlFile {
    static final String NAME = "pmem";

    private static final String MEMTABLE = "memtable";
    private static final String CONFIGURATIONS = "configurations";

    private final CassandraHome home;
    private final MarkedFile file;
    private final Map<?, ?> settings;

    YamlFile(CassandraHome home) throws IOException {
        this.home = home;
        this.file = new MarkedFile(home.yaml, UTF_8);
        this.settings = parse(file.text);
    }

    /** The default heap lies in the first data directory, so that it is on the SSTables' disk and is kept or wiped with them. */
    Path defaultHeap() {
        return home.root.resolve(dataFileDirectories().get(0)).resolve("pmem-heaps/" + NAME + ".heap");
    }

    /** Returns every directory in which the node may keep its records of its heaps. */
    List<Path> dataDirectories() {
        return Stream.concat(
                        Stream.ofNullable(settings.get("local_system_data_file_directory"))
                                .map(path -> Path.of(path.toString())),
                        dataFileDirectories().stream())
                .flatMap(home::placesOf)
                .collect(Collectors.toList());
    }

    private List<Path> dataFileDirectories() {
        Object given = settings.get("data_file_directories");
        return given instanceof List && !((List<?>) given).isEmpty()
                ? ((List<?>) given)
                        .stream().map(path -> Path.of(path.toString())).collect(Collectors.toList())
                : List.of(home.storage.resolve("data"));
    }

    /** Returns the parameters, inherited ones included, of each memtable configuration whose class is the engine. */
    Map<String, Map<?, ?>> heaps() {
        Map<String, Map<?, ?>> heaps = new TreeMap<>();
        Map<?, ?> all = configurationsIn(settings);
        all.forEach((name, configuration) -> {
            Object className = null;
            Map<Object, Object> parameters = new LinkedHashMap<>();
            Object ancestor = configuration;
            // The bound ends a cycle of `inherits`, which Cassandra itself refuses.
            for (int steps = 0; ancestor != null && steps < all.size(); steps++) {
                className = className != null ? className : YamlText.at(ancestor, "class_name");
                YamlText.mapAt(ancestor, "parameters").forEach(parameters::putIfAbsent);
                ancestor = all.get(YamlText.at(ancestor, "inherits"));
            }
            if (Hooks.MEMTABLE_CLASS.equals(className)) {
                heaps.put(String.valueOf(name), parameters);
            }
        });
        return heaps;
    }

    void planToAdd(InstallPlan plan, Map<String, String> parameters) {
        if (configurationsIn(settings).containsKey(NAME) || file.hasBlock()) {
            throw new Refusal(file.path + " has a memtable configuration '" + NAME
                    + "', or a block of this installer's, without class_name " + Hooks.MEMTABLE_CLASS
                    + ". Correct it or remove it.");
        }
        Map<String, ?> entry =
                Map.of(NAME, ImmutableMap.of("class_name", Hooks.MEMTABLE_CLASS, "parameters", parameters));
        String next = inserted(entry)
                .filter(text -> Objects.equals(
                                entry.get(NAME), configurationsIn(parse(text)).get(NAME))
                        && keepsAllElse(text))
                .orElseThrow(() -> new Refusal("cannot add to the memtable setting as " + file.path
                        + " writes it. Put this under its configurations by hand, and run again:\n"
                        + YamlText.render(entry).stripTrailing()));
        file.plan(plan, "Add a memtable configuration to " + file.path + ":\n" + YamlText.render(entry), next);
    }

    void planToRemove(InstallPlan plan) {
        if (!file.hasBlock()) {
            return;
        }
        String next = file.withoutBlock();
        if (!keepsAllElse(next)) {
            throw new Refusal(
                    file.path
                            + " has settings of yours inside the block marked cassandra-pmem. Move them out of it, and run again.");
        }
        configurationsIn(parse(next)).forEach((name, configuration) -> {
            if (NAME.equals(YamlText.at(configuration, "inherits"))) {
                throw new Refusal("the memtable configuration '" + name + "' in " + file.path + " inherits " + NAME
                        + ", and Cassandra would not start without that. Remove it, and run again.");
            }
        });
        file.plan(plan, "Remove the memtable configuration " + NAME + " from " + file.path, next);
    }

    /** Returns the text with the entry under {@code memtable.configurations}, adding missing keys. Empty if a key is in flow style. */
    private Optional<String> inserted(Map<String, ?> entry) {
        Optional<NodeTuple> memtable = find(new Yaml().compose(new StringReader(file.text)), MEMTABLE);
        if (memtable.isEmpty()) {
            return Optional.of(file.withBlock(YamlText.render(Map.of(MEMTABLE, Map.of(CONFIGURATIONS, entry)))));
        }
        Optional<NodeTuple> configurations = find(memtable.get().getValueNode(), CONFIGURATIONS);
        return configurations.isPresent()
                ? insertedUnder(configurations.get(), entry)
                : insertedUnder(memtable.get(), Map.of(CONFIGURATIONS, entry));
    }

    private Optional<String> insertedUnder(NodeTuple parent, Map<String, ?> content) {
        Node value = parent.getValueNode();
        int indent;
        if (value instanceof MappingNode && ((MappingNode) value).getFlowStyle() == DumperOptions.FlowStyle.BLOCK) {
            indent = ((MappingNode) value)
                    .getValue()
                    .get(0)
                    .getKeyNode()
                    .getStartMark()
                    .getColumn();
        } else if (value instanceof ScalarNode
                && ((ScalarNode) value).getValue().isEmpty()) {
            indent = parent.getKeyNode().getStartMark().getColumn() + 2;
        } else {
            return Optional.empty();
        }
        int lineBreak = file.text.indexOf(
                '\n',
                file.text.offsetByCodePoints(0, parent.getKeyNode().getEndMark().getIndex()));
        return Optional.of(
                file.withBlockAt(lineBreak < 0 ? file.text.length() : lineBreak + 1, indent, YamlText.render(content)));
    }

    /** Finds a key in a mapping. If the key occurs twice, returns the last occurrence, as YAML parsers do. */
    private static Optional<NodeTuple> find(@Nullable Node mapping, String key) {
        return !(mapping instanceof MappingNode)
                ? Optional.empty()
                : ((MappingNode) mapping)
                        .getValue().stream()
                                .filter(tuple -> tuple.getKeyNode() instanceof ScalarNode
                                        && ((ScalarNode) tuple.getKeyNode())
                                                .getValue()
                                                .equals(key))
                                .reduce((earlier, later) -> later);
    }

    private boolean keepsAllElse(String text) {
        return allElseIn(parse(text)).equals(allElseIn(settings));
    }

    private static List<Map<?, ?>> allElseIn(Map<?, ?> settings) {
        return List.of(
                without(settings, MEMTABLE),
                without(YamlText.mapAt(settings, MEMTABLE), CONFIGURATIONS),
                without(configurationsIn(settings), NAME));
    }

    private static Map<?, ?> without(Map<?, ?> map, String key) {
        return Maps.filterKeys(map, other -> !key.equals(other));
    }

    private static Map<?, ?> configurationsIn(Map<?, ?> settings) {
        return new LinkedHashMap<>(YamlText.mapAt(settings, MEMTABLE, CONFIGURATIONS));
    }

    private Map<?, ?> parse(String text) {
        try {
            return YamlText.mapAt(YamlText.parse(text));
        } catch (YAMLException e) {
            throw new Refusal(
                    file.path + (text.equals(file.text) ? " is" : " would, once edited, be") + " not valid YAML. "
                            + String.valueOf(e.getMessage()).strip(),
                    e);
        }
    }
}
