package io.cassandrapmem.bench.node;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/**
 * Records where a node spends its CPU time, with async-profiler.
 *
 * @param library async-profiler's native library
 * @param directory receives a flame graph for each recording, and the same stacks as text
 */
record Profiler(Path library, Path directory) {
    /** Runs a spell of its own, so that the cost of profiling is in no result. */
    void record(String title, Server server, Driver driver, Duration spell) throws IOException {
        Path file = directory.resolve(title.replaceAll("\\W+", "-"));
        driver.prepare();
        send(server, "start,event=cpu,interval=1ms");
        driver.run(spell.multipliedBy(2));
        send(server, "stop,file=" + file + ".html");
        send(server, "collapsed,file=" + file + ".txt");
    }

    private void send(Server server, String command) throws IOException {
        Scripts.system(List.of(
                Path.of(System.getProperty("java.home"), "bin", "jcmd").toString(),
                Long.toString(server.pid()),
                "JVMTI.agent_load",
                library.toString(),
                '"' + command + '"'));
    }
}
