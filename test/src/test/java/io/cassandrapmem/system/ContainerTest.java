package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Runs a node in its own Linux namespaces, with the limits of a container: a noexec /tmp, a small tmpfs, and a host
 * name that changes.
 */
class ContainerTest {
    private static final List<String> NAMESPACES = List.of("--user", "--mount", "--uts");
    /** Sets up the container. The checkout may be under /tmp, so it gets its own mount, which stays executable. */
    private static final String SET_UP = """
            mount --bind "$0" "$0" && mount --rbind /tmp /tmp && mount -o remount,bind,noexec /tmp &&
            mount -t tmpfs -o size=64m tmpfs "$1" && hostname first-pod && echo ready && read -r end
            """;

    private static final IntUnaryOperator LARGE = key -> 100_000;
    private static final int ROWS = 700;

    @Test
    void itOutgrowsItsTmpfsAndComesBackUnderAnotherNameAndAddress() throws IOException {
        try (Node node = new Node(Medium.MEMORY)) {
            List<String> unshare = new ArrayList<>(List.of("unshare", "--map-root-user"));
            unshare.addAll(NAMESPACES);
            unshare.addAll(List.of(
                    "sh", "-c", SET_UP, Script.ROOT.toString(), node.scratch().toString()));
            Process container =
                    new ProcessBuilder(unshare).redirectErrorStream(true).start();
            try {
                String answer = container.inputReader().readLine();
                assumeTrue("ready".equals(answer), "This machine allows no such namespaces: " + answer);
                List<String> enter = new ArrayList<>(
                        List.of("nsenter", "--preserve-credentials", "--target", Long.toString(container.pid())));
                enter.addAll(NAMESPACES);
                run(node, enter);
            } finally {
                container.destroy();
            }
        }
    }

    private static void run(Node node, List<String> enter) {
        node.startThrough(enter).start().cql().createKeyspace(SampleTable.KEYSPACE);
        assertThat(node.log()).contains("well short of its size");
        Blobs table = new Blobs(node, "blobs", "memtable = 'pmem'");
        table.put(0, ROWS, LARGE, 0);
        assertThat(table.figure("partitions")).isBetween(1L, ROWS - 1L);
        node.kill();

        Script.run(Stream.concat(enter.stream(), Stream.of("hostname", "second-pod"))
                        .toList())
                .orFail();
        node.startAt("127.0.0." + (Node.HOST + 1));
        table.assertHolds(0, ROWS, LARGE);
    }
}
