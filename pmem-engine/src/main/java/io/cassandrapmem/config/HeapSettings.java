package io.cassandrapmem.config;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.HeapOptions;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.jspecify.annotations.Nullable;

/** The validated parameters of one memtable configuration. Immutable. */
public final class HeapSettings {
    public static final String DIRECTORY = "directory";
    public static final String SIZE = "size";
    public static final String DURABILITY = "durability";
    public static final String SAVE_ON_DRAIN = "save_on_drain";

    public static final String DISK_COPY = "disk_copy";

    private static final Pattern YES = Pattern.compile("true|yes|on", Pattern.CASE_INSENSITIVE);
    private static final Pattern NO = Pattern.compile("false|no|off", Pattern.CASE_INSENSITIVE);
    private static final String WHEN_FULL = "when_full";
    private static final String WHEN_LOST = "when_lost";
    private static final String COMMIT_LOG = "commit_log";
    private static final String SHORT_PATH = "short_path";
    private static final String COMPRESSION = "compression";
    private static final String DESTAGE_AFTER = "destage_after";
    private static final Duration LONGEST_DESTAGE_AFTER = Duration.ofDays(1);
    private static final List<String> KEYS = List.of(
            DIRECTORY,
            SIZE,
            DURABILITY,
            WHEN_FULL,
            WHEN_LOST,
            SAVE_ON_DRAIN,
            COMMIT_LOG,
            SHORT_PATH,
            COMPRESSION,
            DISK_COPY,
            DESTAGE_AFTER);

    /** What the engine does when a heap runs out of space. */
    public enum WhenFull {
        /** The engine spills tables to SSTables before the heap is full. */
        SPILL,
        /** A write that does not fit fails. */
        REJECT
    }

    /** What a start does if the heap's rows are lost. */
    public enum WhenLost {
        /** The node does not start. */
        REFUSE,
        /** The node starts empty and out of service, repairs the heap's tables, and joins the ring. */
        REFILL
    }

    /** The name of the configuration in {@code cassandra.yaml}. */
    public final String name;

    public final Path directory;
    public final long sizeBytes;
    public final Durability durability;
    public final WhenFull whenFull;
    public final WhenLost whenLost;

    /** Whether a drain saves a copy of the heap in the data directory. */
    public final boolean saveOnDrain;
    /** Whether writes go to the commit log too, for CDC and archiving. */
    public final boolean commitLog;

    /** Whether the engine may answer simple prepared statements directly on Netty's event loop. */
    public final boolean shortPath;

    /** Whether tables get compression dictionaries where those pay. */
    public final boolean compression;

    /** Whether the commit log and SSTables hold every row, and the heap only deltas and hot copies. */
    public final boolean diskCopy;

    /** With {@link #diskCopy}, the age at which a delta is flushed. */
    public final Duration destageAfter;

    /** The parameters by normalised key, without padding or quotes. Only the constructor changes this map. */
    private final Map<String, String> given = new TreeMap<>();

    /**
     * @param parameters the keys and values from the YAML parser, which need not be strings; null if there are none
     * @throws ConfigurationException naming the parameter, its value and what is expected
     */
    public HeapSettings(String name, @Nullable Map<?, ?> parameters) {
        this.name = name;
        if (parameters != null) {
            parameters.forEach(this::accept);
        }
        directory = directory(required(DIRECTORY, "/mnt/pmem0/cassandra"));
        sizeBytes = size(required(SIZE, "64GiB"));
        diskCopy = flag(DISK_COPY, false);
        destageAfter = destageAfter(given.getOrDefault(DESTAGE_AFTER, "5m"));
        durability = choice(DURABILITY, diskCopy ? Durability.PROCESS : Durability.POWER, Durability.values());
        whenFull = choice(WHEN_FULL, WhenFull.SPILL, WhenFull.values());
        whenLost = choice(WHEN_LOST, WhenLost.REFUSE, WhenLost.values());
        saveOnDrain = flag(SAVE_ON_DRAIN, false);
        commitLog = flag(COMMIT_LOG, diskCopy);
        shortPath = flag(SHORT_PATH, true);
        compression = flag(COMPRESSION, true);
        if (diskCopy && !commitLog) {
            throw refusal("disk_copy needs the commit log. Remove `commit_log: false`, or set `disk_copy: false`.");
        }
    }

    /** Returns whether the parameters make writes go to the commit log. A bad value counts as false. */
    public static boolean asksForCommitLog(Map<?, ?> parameters) {
        return isOn(COMMIT_LOG, parameters) || asksForDiskCopy(parameters);
    }

    /** Returns whether the parameters turn {@code disk_copy} on. A bad value counts as false. */
    public static boolean asksForDiskCopy(Map<?, ?> parameters) {
        return isOn(DISK_COPY, parameters);
    }

    private static boolean isOn(String key, Map<?, ?> parameters) {
        return parameters.entrySet().stream()
                .anyMatch(parameter -> UserInput.key(parameter.getKey()).equals(key)
                        && YES.matcher(UserInput.value(parameter.getValue())).matches());
    }

    /** Returns whether the configuration names a durability, instead of taking the default. */
    public boolean namesDurability() {
        return given.containsKey(DURABILITY);
    }

    public HeapOptions heapOptions() {
        return new HeapOptions(sizeBytes).durability(durability);
    }

    /** Returns an exception, for the caller to throw, that stops the node's start and names this configuration. */
    public ConfigurationException refusal(String problem) {
        return new ConfigurationException("Memtable configuration '" + name + "': " + problem, false);
    }

    private void accept(Object key, @Nullable Object value) {
        String normalised = UserInput.key(key);
        if (!KEYS.contains(normalised)) {
            throw refusal("unknown parameter '" + UserInput.value(key) + "'." + UserInput.suggestion(normalised, KEYS)
                    + " The parameters are " + String.join(", ", KEYS) + ".");
        }
        if (given.put(normalised, UserInput.value(value)) != null) {
            throw refusal("the parameter " + normalised + " is given twice. Keep one.");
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
            Path path = UserInput.path(text, System.getProperty("user.home"));
            if (!path.isAbsolute()) {
                throw refusal("directory '" + text
                        + "' is relative, and would move with the node's working directory. Give its full path.");
            }
            return path;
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

    private Duration destageAfter(String text) {
        return Durations.parse(text)
                .filter(age -> age.toSeconds() >= 1 && age.compareTo(LONGEST_DESTAGE_AFTER) <= 0)
                .orElseThrow(() -> refusal(DESTAGE_AFTER + " '" + text
                        + "' is not a time from 1s to 24h. Write a number and a unit, as in 90s, 5m or 1h."));
    }

    private boolean flag(String key, boolean fallback) {
        String text = given.getOrDefault(key, Boolean.toString(fallback));
        if (!YES.matcher(text).matches() && !NO.matcher(text).matches()) {
            throw refusal(key + " '" + text + "' is not known. Write false or true.");
        }
        return YES.matcher(text).matches();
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
