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
        return syntax().dump(value);
    }

    /** Throws SnakeYAML's own exception if the text is not YAML. */
    public static @Nullable Object parse(String text) {
        return syntax().load(text);
    }

    /** What lies under a path of keys, or null. */
    public static @Nullable Object at(@Nullable Object document, String... keys) {
        Object value = document;
        for (String key : keys) {
            value = value instanceof Map ? ((Map<?, ?>) value).get(key) : null;
        }
        return value;
    }

    /** The same for a map. It is empty if there is none. */
    public static Map<?, ?> mapAt(@Nullable Object document, String... keys) {
        Object value = at(document, keys);
        return value instanceof Map ? (Map<?, ?>) value : Map.of();
    }

    private static Yaml syntax() {
        DumperOptions style = new DumperOptions();
        style.setDefaultFlowStyle(DumperOptions.FlowStyle.BLOCK);
        style.setSplitLines(false);
        return new Yaml(new SafeConstructor(new LoaderOptions()), new Representer(style), style);
    }
}
