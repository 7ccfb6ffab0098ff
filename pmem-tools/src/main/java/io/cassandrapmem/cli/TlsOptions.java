package io.cassandrapmem.cli;

import io.cassandrapmem.config.UserInput;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.NoSuchAlgorithmException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import picocli.CommandLine.Option;

/** A picocli mixin with the options by which Cassandra's {@code bin/nodetool} sets up JMX over TLS. */
public final class TlsOptions {
    private static final String FILE = "~/.cassandra/nodetool-ssl.properties";
    private static final Pattern PROPERTY = Pattern.compile("(?:^|\\s)-D([^=\\s]+)=(\"[^\"]*\"|'[^']*'|\\S*)");

    @Option(names = "--ssl", description = "Connects over TLS, with the -D options in " + FILE + ".")
    boolean isAsked;

    @Option(
            names = "-D",
            paramLabel = "KEY=VALUE",
            description = "A system property, such as javax.net.ssl.trustStore. Repeatable.")
    Map<String, String> properties = new LinkedHashMap<>();

    public boolean isGiven() {
        return isAsked || !properties.isEmpty();
    }

    /** Sets the system properties that the JDK and nodetool read, and returns whether TLS is on. */
    public boolean apply() throws IOException {
        Path file = UserPath.of(FILE);
        if (isAsked && Files.exists(file)) {
            Files.readAllLines(file).stream()
                    .map(UserInput::value)
                    .filter(line -> !line.isEmpty() && !line.startsWith("#"))
                    .forEach(line -> applyLine(file, line));
        }
        properties.forEach(System::setProperty);
        if (isAsked) {
            System.setProperty("ssl.enable", "true");
        }
        boolean isOn = Boolean.getBoolean("ssl.enable");
        if (isOn) {
            requireStores();
        }
        return isOn;
    }

    private static void applyLine(Path file, String line) {
        Matcher property = PROPERTY.matcher(line);
        if (!property.lookingAt()) {
            // The line is not quoted, because it may hold a password.
            throw new Refusal(file + " has a line that is no option of the form -Dname=value. Correct that line.");
        }
        property.reset()
                .results()
                .forEach(found -> System.setProperty(found.group(1), UserInput.value(found.group(2))));
    }

    /** The JDK ignores a missing trust store, and reports an unreadable store as a network error. */
    private static void requireStores() {
        Stream.of("javax.net.ssl.trustStore", "javax.net.ssl.keyStore").forEach(name -> {
            String store = System.getProperty(name, "NONE");
            if (!store.equals("NONE") && !Files.isReadable(Path.of(store))) {
                throw new Refusal("cannot read " + store + ", which " + name + " names.");
            }
        });
        try {
            SSLContext.getDefault();
        } catch (NoSuchAlgorithmException e) {
            throw new Refusal(
                    "cannot open the key store or the trust store; check javax.net.ssl.keyStorePassword and"
                            + " javax.net.ssl.trustStorePassword.",
                    e);
        }
    }
}
