package io.cassandrapmem.tool;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.cli.Console;
import org.junit.jupiter.api.Test;

class PmemToolTest {
    @Test
    void badArgumentsGetOneMessage() {
        Console console = new Console(System.out, System.err);
        assertThatThrownBy(() -> PmemTool.run(console)).hasMessageContaining("no command was given");
        assertThatThrownBy(() -> PmemTool.run(console, "mend")).hasMessageContaining("unknown command 'mend'");
        assertThatThrownBy(() -> PmemTool.run(console, "export", "a")).hasMessageContaining("takes HEAP_DIR OUT_DIR");
        assertThatThrownBy(() -> PmemTool.run(console, "info", "-x")).hasMessageContaining("unknown option '-x'");
        assertThatThrownBy(() -> PmemTool.run(console, "info", "target/none")).hasMessageContaining("no heap in");
        assertThatThrownBy(() -> PmemTool.run(console, "reset", "target/none", "target/none"))
                .hasMessageContaining("no node has its data in");
    }
}
