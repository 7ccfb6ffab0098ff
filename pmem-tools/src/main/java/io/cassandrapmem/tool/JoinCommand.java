package io.cassandrapmem.tool;

import io.cassandrapmem.cli.Action;
import io.cassandrapmem.cli.Console;
import java.io.IOException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * Puts a refilled node back in service. {@code nodetool join} cannot do that, because Cassandra treats every node that
 * has tokens as already joined.
 */
@Command(
        name = "join",
        description = "Puts a running node that was reset back in service, once its tables are repaired.")
final class JoinCommand implements Action {
    @Mixin
    NodeAddress address;

    @Option(names = "--incomplete", description = "Joins although some tables are not repaired, and so lack rows.")
    boolean incomplete;

    @Override
    public void run(Console console) throws IOException {
        try (RunningNode node = address.connect()) {
            if (incomplete) {
                node.control.joinIncomplete();
            } else {
                node.control.join();
            }
            console.print("The node is in the ring, and serves clients.");
        }
    }
}
