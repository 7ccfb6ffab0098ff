package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;

/** Reads the drop-in, and runs no systemd. */
class SystemdDropInTest {
    @Test
    void theDropInTakesOverBothJobsOfTheStopCommandThatItRemoves() throws IOException {
        assertThat(Files.readAllLines(Script.ROOT.resolve("config/systemd/pmem.conf")))
                .contains("ExecStop=")
                .as("the signal must reach the node, which is not the service's main process")
                .contains("KillMode=control-group")
                .as("the PID file of a killed node must not block the next start")
                .contains("ExecStopPost=/bin/rm -f /run/cassandra/cassandra.pid");
    }
}
