package io.cassandrapmem.tool;

import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Refusal;
import java.io.IOException;

/** Puts a refilled node back in service. {@code nodetool join} cannot: it takes any node that has tokens for one that has joined. */
final class JoinCommand implements Subcommand {
    @Override
    public void run(Arguments arguments, Console console) throws IOException {
        boolean incomplete = arguments.takeFlag("--incomplete");
        try (RunningNode node = new RunningNode(arguments, arguments::requireNoneLeft)) {
            if (incomplete) {
                node.control.joinIncomplete();
            } else {
                node.control.join();
            }
            console.print("The node is in the ring, and serves clients.");
        } catch (IllegalStateException e) {
            throw new Refusal(String.valueOf(e.getMessage()), e);
        }
    }
}
