package io.cassandrapmem.tool;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.commons.lang3.StringUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PmemToolTest {
    private final ByteArrayOutputStream output = new ByteArrayOutputStream();

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            ""                                        | no command was given
            chek                                      | unknown command 'chek'. Did you mean check?
            export a                                  | missing required parameter: 'OUT_DIR'
            export a b c                              | unknown argument 'c'
            info -x                                   | unknown option '-x'
            export a --unverifed                      | Did you mean --unverified?
            info target/none                          | no heap in
            info ~someone/heap                        | Only ~/ is expanded
            reset target/none target/none             | no node has its data in
            reset target/none                         | takes either
            reset target/none --dir target/none       | takes either
            status --dir target/none --dir target/two | target/two. Give the --dir
            status --dir --jsno                       | a path is missing
            status --port 70000                       | takes the node's JMX port
            status --port many                        | 'many' is not an int
            spill --dir target/none --all             | unknown option '--all'
            restore --dir target/none ks t            | takes KEYSPACE TABLE SNAPSHOT
            restore --merge a --replace a             | not both
            restore --merge a ks                      | nothing else
            restore --merge a --dir target/none       | nothing else
            """)
    void badArgumentsGetOneMessage(String words, String message) {
        assertThatThrownBy(() -> run(StringUtils.split(words)))
                .isInstanceOf(Refusal.class)
                .hasMessageContaining(message)
                .hasMessageNotContaining("\n");
    }

    @Test
    void helpNeedsNoOperandsAndRunsNothing() throws IOException {
        assertThat(run("export", "--help")).isZero();
        assertThat(output.toString(UTF_8)).contains("scripts/pmemtool export", "OUT_DIR", "--cassandra-5");
    }

    @Test
    void anOperandThatStartsWithAnAtSignIsAPathAndNoFileOfArguments(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("arguments"), "--help");

        assertThatThrownBy(() -> run("info", "@" + file)).hasMessageContaining("no heap in");
    }

    private int run(String... words) throws IOException {
        PrintStream stream = new PrintStream(output, true, UTF_8);
        return Program.run(new PmemTool(), new Console(stream, stream), words);
    }
}
