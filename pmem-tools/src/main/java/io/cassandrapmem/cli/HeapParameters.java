package io.cassandrapmem.cli;

import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.UserInput;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** The engine's parameters as {@code --pmem KEY=VALUE} gives them. Whoever uses them has the engine validate them. */
public final class HeapParameters {
    private static final String DEFAULT_SIZE = "4GiB";

    private final Map<String, String> given = new LinkedHashMap<>();

    /** Takes each {@code --pmem}. One that is given again replaces the old. */
    public void update(Arguments arguments) {
        for (Map.Entry<String, String> pair : arguments.takePairs("--pmem")) {
            String value = UserInput.value(pair.getValue());
            boolean isPath = pair.getKey().equals(HeapSettings.DIRECTORY) && !value.isEmpty();
            given.put(pair.getKey(), isPath ? Arguments.path(value).toString() : value);
        }
    }

    /** Returns whether it was given. */
    public boolean forget(String key) {
        return given.remove(key) != null;
    }

    public Map<String, String> given() {
        return Collections.unmodifiableMap(given);
    }

    /** With defaults for the two that the engine requires. */
    public Map<String, String> orDefaults(Path directory) {
        Map<String, String> parameters = new LinkedHashMap<>();
        parameters.put(HeapSettings.DIRECTORY, directory.toString());
        parameters.put(HeapSettings.SIZE, DEFAULT_SIZE);
        parameters.putAll(given);
        return parameters;
    }
}
