package io.cassandrapmem.local;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.cli.Program;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class NodetoolCommandTest {
    @Test
    void everyArgumentButTheDirectoryReachesNodetoolUnchanged() {
        NodetoolCommand command = Program.populate(
                new NodetoolCommand(), "repair", "-pr", "--dir", "/srv/n", "--st=-5", "-h", "--", "", "@ks", "-5");

        assertThat(command.root).contains(Path.of("/srv/n"));
        assertThat(command.forNodetool).containsExactly("repair", "-pr", "--st=-5", "-h", "--", "", "@ks", "-5");
    }
}
