package io.cassandrapmem.art.llpl;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class SyncedLogFileTest {
    /** Any character device stands in for a devdax device here, because the log never opens the device. */
    @Test
    void aHeapOnADeviceCanSetTheSizeOfItsLogToZero() {
        try (SyncedLogFile log = new SyncedLogFile(new HeapPath(Path.of("/dev/null")).log(), true)) {
            log.resize(0);

            assertThat(log.sizeBytes()).isZero();
        }
    }
}
