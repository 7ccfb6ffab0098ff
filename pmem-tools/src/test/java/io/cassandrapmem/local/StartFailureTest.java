package io.cassandrapmem.local;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class StartFailureTest {
    private static final String REFUSED =
            "Exception (org.apache.cassandra.exceptions.ConfigurationException)" + " encountered during startup: ";

    @Test
    void aRefusalIsShownWholeAndOnce() {
        String message = "The heap is in use.\nStop the other node.";

        assertThat(StartFailure.cause(3, REFUSED + message + "\n", message + "\n", "ERROR [main] 1 D - " + message))
                .isEqualTo(message);
    }

    @Test
    void aStackTraceIsReducedToItsRootCause() {
        String trace = "Outer\n\tat a\nCaused by: Middle\n\tat b\nCaused by: Root\n\tat c\n";

        assertThat(StartFailure.cause(3, REFUSED + "Invalid yaml\n", trace, "")).isEqualTo("Invalid yaml (Root)");
    }

    @Test
    void aFailedStartupCheckIsFoundInTheLog() {
        String log = "INFO  [main] 1 A - fine\nERROR [main] 2 CassandraDaemon - No room - none\nINFO  [b] 3 B - bye\n";

        assertThat(StartFailure.cause(3, "", "", log)).isEqualTo("No room - none");
    }

    @Test
    void aJvmThatNeverRanCassandraSpeaksForItself() {
        assertThat(StartFailure.cause(1, "", "Unrecognized option: -Xq\n", "")).isEqualTo("Unrecognized option: -Xq");
    }

    @Test
    void aMistypedSettingGetsTheNearest() {
        assertThat(StartFailure.cause(
                        3,
                        REFUSED + "Invalid yaml. Please remove properties [num_tokns] from your cassandra.yaml",
                        "",
                        ""))
                .endsWith("cassandra.yaml. Did you mean num_tokens?");
    }

    @Test
    void aSignalIsNamed() {
        assertThat(StartFailure.cause(137, "", "a warning", "")).isEqualTo("it was ended by signal 9.");
    }
}
