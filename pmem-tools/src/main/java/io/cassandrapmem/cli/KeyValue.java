package io.cassandrapmem.cli;

import io.cassandrapmem.config.UserInput;
import picocli.CommandLine.TypeConversionException;

/** The value of an option such as {@code --pmem KEY=VALUE}. */
public final class KeyValue {
    /** In lower case, with underscores between its words. */
    public final String key;
    /** Everything after the first equals sign, as it was typed. */
    public final String value;

    private KeyValue(String key, String value) {
        this.key = key;
        this.value = value;
    }

    static KeyValue parse(String typed) {
        int equals = typed.indexOf('=');
        if (equals <= 0) {
            throw new TypeConversionException("it takes KEY=VALUE, not '" + typed + "'");
        }
        return new KeyValue(UserInput.key(typed.substring(0, equals)), typed.substring(equals + 1));
    }
}
