package io.cassandrapmem.art.llpl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CancellationException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HeapCopyTest {
    @TempDir
    private Path root;

    @Test
    void aCopyThatIsCutOffIsNoHeapAndCanBeFinished() throws IOException {
        HeapPath from = new HeapPath(Files.createDirectory(root.resolve("from")));
        HeapPath to = new HeapPath(root.resolve("to"));
        for (int number = 0; number < 3; number++) {
            Files.writeString(from.segment(number), "segment " + number);
        }

        for (int attempt = 1; attempt < 3; attempt++) {
            long limit = attempt * Files.size(from.segment(0));
            assertThatThrownBy(() -> HeapCopy.make(from, to, bytes -> {
                        if (bytes == limit) {
                            throw new CancellationException();
                        }
                    }))
                    .isInstanceOf(CancellationException.class);
            assertThat(to.holdsHeap()).isFalse();
        }
        Files.writeString(to.unfinishedSegment(0), "half");
        HeapCopy.make(from, to, bytes -> {});

        for (int number = 0; number < 3; number++) {
            assertThat(to.segment(number)).hasContent("segment " + number);
        }
        HeapCopy.delete(to);
        assertThat(to.path()).doesNotExist();
    }
}
