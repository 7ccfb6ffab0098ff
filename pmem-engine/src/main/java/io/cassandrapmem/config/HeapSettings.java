package io.cassandrapmem.config;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.HeapOptions;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.jspecify.annotations.Nullable;

/** The validated parameters of one memtable configuration. */
public final class HeapSettings {
    private static final String DIRECTORY = "directory";
    private static final String SIZE = "size";
    private static final String DURABILITY = "durability";
    private static final String WHEN_FULL = "when_full";
    private static final String SAVE_ON_DRAIN = "save_on_drain";
    private static final String COMMIT_LOG = "commit_log";
    private static final String SHORT_PATH = "short_path";
    private static final List<String> KEYS =
            List.of(DIRECTORY, SIZE, DURABILITY, WHEN_FULL, SAVE_ON_DRAIN, COMMIT_LOG, SHORT_PATH);

    /** What a write does to a heap that has no room for it. */
    public enum WhenFull {
        /** Tables move to SSTables before it comes to that. */
        SPILL,
        /** It fails. */
        REJECT
    }

    public final String name;
    public final Path directory;
    public final long sizeBytes;
    public final Durability durability;
    public final WhenFull whenFull;
    public final boolean saveOnDrain;
    /** Whether writes go to the commit log too, for CDC and archiving. */
    public final boolean commitLog;

    public final boolean shortPath;

    private final Map<String, String> given = new TreeMap<>();

    /**
     * @param parameters whatever YAML made of them, which need not be strings
     * @throws ConfigurationException naming the parameter, its value and what is expected
     */
    public HeapSettings(String name, @Nullable Map<?, ?> parameters) {
        this.name = name;
        if (parameters != null) {
            parameters.forEach(this::accept);
        }
        directory = directory(required(DIRECTORY, "/mnt/pmem0/cassandra"));
        sizeBytes = size(required(SIZE, "64GiB"));
        durability = choice(DURABILITY, Durability.POWER, Durability.values());
        whenFull = choice(WHEN_FULL, WhenFull.SPILL, WhenFull.values());
        saveOnDrain = choice(SAVE_ON_DRAIN, false, new Boolean[] {false, true});
        commitLog = choice(COMMIT_LOG, false, new Boolean[] {false, true});
        shortPath = choice(SHORT_PATH, true, new Boolean[] {false, true});
    }

    /** Reads that one parameter, and refuses nothing. */
    public static boolean asksForCommitLog(Map<?, ?> parameters) {
        return parameters.entrySet().stream()
                .anyMatch(parameter -> keyOf(parameter.getKey()).equals(COMMIT_LOG)
                        && Boolean.parseBoolean(
                                String.valueOf(parameter.getValue()).strip()));
    }

    private static String keyOf(Object typed) {
        return String.valueOf(typed).strip().toLowerCase(Locale.ROOT).replace('-', '_');
    }

    public HeapOptions heapOptions() {
        return new HeapOptions(sizeBytes).durability(durability);
    }

    /** The exception that refuses the start for a fault of this configuration. */
    public ConfigurationException refusal(String problem) {
        return new ConfigurationException("Memtable configuration '" + name + "': " + problem, false);
    }

    private void accept(Object key, @Nullable Object value) {
        String known = keyOf(key);
        if (!KEYS.contains(known)) {
            throw refusal("unknown parameter '" + key + "'. The parameters are " + String.join(", ", KEYS) + ".");
        }
        if (given.put(known, value == null ? "" : String.valueOf(value).strip()) != null) {
            throw refusal("the parameter " + known + " is given twice. Keep one.");
        }
    }

    private String required(String key, String example) {
        String value = given.getOrDefault(key, "");
        if (value.isEmpty()) {
            throw refusal("the parameter " + key + " is required. Add it, as in `" + key + ": " + example + "`.");
        }
        return value;
    }

    private Path directory(String text) {
        try {
            Path path = Path.of(
                    text.equals("~") || text.startsWith("~/")
                            ? System.getProperty("user.home") + text.substring(1)
                            : text);
            if (!path.isAbsolute()) {
                throw refusal("directory '" + text
                        + "' is relative, and would move with the node's working directory. Give its full path.");
            }
            return path.normalize();
        } catch (InvalidPathException e) {
            throw refusal("directory '" + text + "' is not a path: " + e.getReason() + ".");
        }
    }

    private long size(String text) {
        long bytes = Sizes.parse(text)
                .orElseThrow(() -> refusal(
                        "size '" + text + "' is not a size. Write a number and a unit, as in 64GiB, 64 GB or 64g."));
        if (bytes < HeapOptions.MIN_SIZE_BYTES || bytes > HeapOptions.MAX_SIZE_BYTES) {
            throw refusal("size '" + text + "' is out of range. Give from " + Sizes.format(HeapOptions.MIN_SIZE_BYTES)
                    + " to " + Sizes.format(HeapOptions.MAX_SIZE_BYTES) + ", with its unit.");
        }
        return bytes;
    }

    private <T> T choice(String key, T fallback, T[] choices) {
        String text = given.get(key);
        if (text == null) {
            return fallback;
        }
        return Stream.of(choices)
                .filter(choice -> choice.toString().equalsIgnoreCase(text))
                .findAny()
                .orElseThrow(() -> refusal(key + " '" + text + "' is not known. Write "
                        + Stream.of(choices)
                                .map(choice -> choice.toString().toLowerCase(Locale.ROOT))
                                .collect(Collectors.joining(" or "))
                        + "."));
    }
}
