package io.cassandrapmem.art.llpl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.jna.LastErrorException;
import com.sun.jna.Native;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class LinuxTest {
    @Test
    void aCallThatSucceedsMayLeaveAnErrno() {
        // For a method that declares this exception, JNA throws whenever errno is set.
        assertThat(Linux.LibC.class.getMethods())
                .allSatisfy(method -> assertThat(method.getExceptionTypes()).doesNotContain(LastErrorException.class));
        assertThat(Linux.call("sync", Path.of("file"), () -> {
                    Native.setLastError(FailingCall.EIO);
                    return 0;
                }))
                .isZero();
    }

    @Test
    void aCallThatFailsNamesItsErrno() {
        assertThatThrownBy(() -> Linux.sync(Path.of("target/absent"))).hasMessageContaining("target/absent: [2] ");
    }
}
