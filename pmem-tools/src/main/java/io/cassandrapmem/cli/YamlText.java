package io.cassandrapmem.cli;

import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.constructor.SafeConstructor;
import org.yaml.snakeyaml.representer.Representer;

/** YAML as plain maps and lists, written in the block style of Cassandra's own file. */
public final class YamlText {
    private YamlText() {}

    public static String render(Object value) {
        return syntax(DumperOptions.FlowStyle.BLOCK).dump(value);
    }

    /** Returns a map between braces, without a line break. */
    public static String renderInOneLine(Map<?, ?> value) {
        return syntax(DumperOptions.FlowStyle.FLOW).dump(value).strip();
    }

    /** Throws SnakeYAML's own exception if the text is not YAML. */
    public static @Nullable Object parse(String text) {
        return syntax(DumperOptions.FlowStyle.BLOCK).load(text);
    }

    /** Returns the value under a path of keys, or null if the path does not exist. */
    public static @Nullable Object at(@Nullable Object document, String... keys) {
        Object value = document;
        for (String key : keys) {
            value = value instanceof Map ? ((Map<?, ?>) value).get(key) : null;
        }
        return value;
    }

    /** Returns the map under a path of keys, or an empty map if the path does not lead to a map. */
    public static Map<?, ?> mapAt(@Nullable Object document, String... keys) {
        Object value = at(document, keys);
        return value instanceof Map ? (Map<?, ?>) value : Map.of();
    }

    private static Yaml syntax(DumperOptions.FlowStyle flow) {
        DumperOptions style = new DumperOptions();
        style.setDefaultFlowStyle(flow);
        style.setSplitLines(false);
        return new Yaml(new SafeConstructor(new LoaderOptions()), new Representer(style), style);
    }
}
