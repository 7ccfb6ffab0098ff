package io.cassandrapmem.tool;

import io.cassandrapmem.cli.Arguments;
import io.cassandrapmem.cli.Console;
import java.io.IOException;

/** One thing that pmemtool does. The comment that opens {@code scripts/pmemtool} describes it to users. */
interface Subcommand {
    /**
     * Does the work.
     *
     * @param arguments what follows the subcommand's name
     * @throws Refusal if it fails, or finds that not all is well
     */
    void run(Arguments arguments, Console console) throws IOException;
}
