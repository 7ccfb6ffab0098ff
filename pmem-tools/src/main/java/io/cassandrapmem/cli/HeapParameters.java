package io.cassandrapmem.cli;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.UserInput;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The engine's parameters as {@code --pmem KEY=VALUE} gives them. The caller validates them with {@link HeapSettings}.
 * Not thread-safe.
 */
public final class HeapParameters {
    private static final String DEFAULT_SIZE = "4GiB";

    private final Map<String, String> given = new LinkedHashMap<>();

    /** Adds the {@code --pmem} options of a command line. A key that is given again replaces its old value. */
    public void update(List<KeyValue> pairs) {
        for (KeyValue pair : pairs) {
            String value = UserInput.value(pair.value);
            boolean isPath = pair.key.equals(HeapSettings.DIRECTORY) && !value.isEmpty();
            given.put(pair.key, isPath ? UserPath.of(value).toString() : value);
        }
    }

    /** Drops a parameter, and returns whether that parameter had been given. */
    public boolean forget(String key) {
        return given.remove(key) != null;
    }

    public Map<String, String> given() {
        return Collections.unmodifiableMap(given);
    }

    /** Returns the given parameters, with defaults for {@code directory} and {@code size}, which the engine requires. */
    public Map<String, String> orDefaults(Path directory) {
        Map<String, String> parameters = new LinkedHashMap<>();
        parameters.put(HeapSettings.DIRECTORY, directory.toString());
        parameters.put(HeapSettings.SIZE, DEFAULT_SIZE);
        parameters.putAll(given);
        return parameters;
    }
}
