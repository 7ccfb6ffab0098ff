package io.cassandrapmem.art.llpl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.medium.MediumKind;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class LlplMediumTest {
    /** The device need not exist, because the constructor opens nothing. */
    @Test
    void theLogOfAHeapOnADeviceIsAlwaysEmpty() {
        try (LlplMedium medium = new LlplMedium(new HeapPath(Path.of("/dev/dax99.0")), MediumKind.DAX)) {
            medium.log().resize(0);

            assertThat(medium.log().sizeBytes()).isZero();
            assertThatThrownBy(() -> medium.log().resize(1)).hasMessage("A heap on /dev/dax99.0 has no log.");
        }
    }
}
