package io.cassandrapmem.install;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.Maps;
import com.google.common.collect.Multimap;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.cli.YamlText;
import io.cassandrapmem.overlay.Hooks;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.yaml.snakeyaml.error.YAMLException;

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
        this.file = new MarkedFile(home.yaml, charsetOf(new UserFile(home.yaml).source()));
        this.settings = parse(file.text);
    }

    /** As Cassandra does, takes a file for UTF-16 if it starts with that encoding's byte order mark. */
    private static Charset charsetOf(Path yaml) throws IOException {
        byte[] start = Arrays.copyOf(Files.readAllBytes(yaml), 2);
        return Stream.of(StandardCharsets.UTF_16LE, StandardCharsets.UTF_16BE)
                .filter(charset -> Arrays.equals(start, "\uFEFF".getBytes(charset)))
                .findAny()
                .orElse(UTF_8);
    }

    /** Returns Cassandra's own directories other than the data directories, with the names of their settings. */
    Multimap<Path, String> privateDirectories() {
        Multimap<Path, String> directories = LinkedHashMultimap.create();
        for (String usual : List.of("commitlog", "hints", "saved_caches", "cdc_raw")) {
            Object given = settings.get(usual + "_directory");
            home.placesOf(given == null ? home.storage.resolve(usual) : Path.of(given.toString()))
                    .forEach(place -> directories.put(place, usual + "_directory"));
        }
        return directories;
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
        YamlInsertion insertion = new YamlInsertion(file);
        // A setting that is an alias or an explicit null has no place for an entry, and is repeated as a whole.
        String next = Stream.concat(
                        insertion.under(List.of(MEMTABLE, CONFIGURATIONS), entry),
                        insertion.atTopLevel(Map.of(MEMTABLE, wholeSettingWith(entry))))
                .filter(text -> addsOnly(entry, text))
                .findFirst()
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

    private Map<?, ?> wholeSettingWith(Map<String, ?> entry) {
        Map<Object, Object> configurations = new LinkedHashMap<>(configurationsIn(settings));
        configurations.putAll(entry);
        Map<Object, Object> memtable = new LinkedHashMap<>(YamlText.mapAt(settings, MEMTABLE));
        memtable.put(CONFIGURATIONS, configurations);
        return memtable;
    }

    private boolean addsOnly(Map<String, ?> entry, String text) {
        try {
            Object added = YamlText.at(YamlText.parse(text), MEMTABLE, CONFIGURATIONS, NAME);
            return Objects.equals(entry.get(NAME), added) && keepsAllElse(text);
        } catch (YAMLException unsuitablePlace) {
            return false;
        }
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
