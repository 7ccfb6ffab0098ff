package io.cassandrapmem.install;

import io.cassandrapmem.cli.YamlText;
import java.io.StringReader;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.error.Mark;
import org.yaml.snakeyaml.nodes.MappingNode;
import org.yaml.snakeyaml.nodes.Node;
import org.yaml.snakeyaml.nodes.NodeTuple;
import org.yaml.snakeyaml.nodes.ScalarNode;

/**
 * Proposes places for a marked block in a YAML file, whichever style the file is written in. An alias, a merge key or a
 * block scalar can give a proposal another meaning than intended, so the caller must parse and check each. Immutable.
 */
final class YamlInsertion {
    private static final int INDENT = 2;

    private final MarkedFile file;
    private final @Nullable Node root;

    YamlInsertion(MarkedFile file) {
        this.file = file;
        this.root = new Yaml().compose(new StringReader(file.text));
    }

    /** Returns texts that add an entry under a path of keys, and also add the keys that are missing. Best first. */
    Stream<String> under(List<String> keys, Map<?, ?> entry) {
        Node mapping = root;
        NodeTuple parent = null;
        int found = 0;
        for (; found < keys.size(); found++) {
            Optional<NodeTuple> child = find(mapping, keys.get(found));
            if (child.isEmpty()) {
                break;
            }
            parent = child.get();
            mapping = parent.getValueNode();
        }
        Map<?, ?> content = entry;
        for (int missing = keys.size() - 1; missing >= found; missing--) {
            content = Map.of(keys.get(missing), content);
        }
        return parent == null ? atTopLevel(content) : inValueOf(parent, content);
    }

    /** Returns texts that add top-level settings. The first text overrides any earlier setting of the same name. */
    Stream<String> atTopLevel(Map<?, ?> settings) {
        if (!(root instanceof MappingNode)) {
            return Stream.of(file.withBlock(YamlText.render(settings)));
        }
        MappingNode top = (MappingNode) root;
        if (isFlow(top)) {
            return Stream.of(inFlow(top, settings));
        }
        Mark firstKey = top.getValue().get(0).getKeyNode().getStartMark();
        // The mapping ends at a line "...", or else at the end of the file.
        return Stream.of(offsetOf(top.getEndMark()), file.text.lastIndexOf('\n', offsetOf(firstKey)) + 1)
                .map(offset -> file.withBlockAt(offset, firstKey.getColumn(), YamlText.render(settings)));
    }

    private Stream<String> inValueOf(NodeTuple parent, Map<?, ?> content) {
        Node value = parent.getValueNode();
        if (value instanceof MappingNode && isFlow((MappingNode) value)) {
            return Stream.of(inFlow((MappingNode) value, content));
        }
        int indent = value instanceof MappingNode
                ? ((MappingNode) value)
                        .getValue()
                        .get(0)
                        .getKeyNode()
                        .getStartMark()
                        .getColumn()
                : parent.getKeyNode().getStartMark().getColumn() + INDENT;
        int lineBreak = file.text.indexOf('\n', offsetOf(parent.getKeyNode().getEndMark()));
        return Stream.of(
                file.withBlockAt(lineBreak < 0 ? file.text.length() : lineBreak + 1, indent, YamlText.render(content)));
    }

    private String inFlow(MappingNode mapping, Map<?, ?> content) {
        String braced = YamlText.renderInOneLine(content);
        return file.withBlockAfterBrace(
                file.text.indexOf('{', offsetOf(mapping.getStartMark())) + 1,
                mapping.getStartMark().getColumn() + INDENT,
                braced.substring(1, braced.length() - 1) + ",\n");
    }

    private static boolean isFlow(MappingNode mapping) {
        return mapping.getFlowStyle() == DumperOptions.FlowStyle.FLOW;
    }

    private int offsetOf(Mark mark) {
        return file.text.offsetByCodePoints(0, mark.getIndex());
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
}
