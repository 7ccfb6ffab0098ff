package io.cassandrapmem.art.llpl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.jna.Function;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests PMDK's check for unsafe shutdowns, and the detection of {@code dax}. The tests pass on PMDK 1.12 and 2.1. No
 * NVDIMM is involved: the kernel's answer to MAP_SYNC is mocked, and headers are given the state that NVDIMMs would
 * leave.
 */
class ShutdownCheckTest {
    private static final byte[] KEY = {1};
    private static final int PMEMPOOL_FEAT_SHUTDOWN_STATE = 2;
    private static final int MAP_SHARED_VALIDATE_SYNC = 0x80003;
    private static final int PROT_READ = 1;
    private static final int PROT_READ_WRITE = 3;

    @TempDir(factory = Place.Disk.class)
    private Path directory;

    @Test
    void aNewHeapOnADiskHasTheCheckOff() {
        write();
        assertThat(isCheckOn()).isFalse();
    }

    @Test
    void theCheckIsTurnedOffInAHeapThatWasMadeWithIt() {
        write();
        turnCheckOn();
        assertOpens();
        assertThat(isCheckOn()).isFalse();
    }

    /** A file stands in for the device, because PMDK opens both in the same way. */
    @Test
    void aDeviceWithoutACounterOpensAlthoughItsCheckWasOn() {
        write();
        turnCheckOn();
        try (Segment device = Segment.openDevice(segment(), new ShutdownCheck(MediumKind.MEMORY))) {
            assertThat(device.extents()).isPositive();
        }
    }

    @Test
    void aHeaderOfWhichAPowerLossChangedOneSectorIsMended() {
        write();
        edit(header ->
                header.put(PoolHeader.FEATURES, (byte) (header.get(PoolHeader.FEATURES) ^ PoolHeader.SHUTDOWN_CHECK)));
        assertOpens();
    }

    @Test
    void anyOtherChangeToTheHeaderIsDamage() {
        write();
        edit(header -> header.put(30, (byte) ~header.get(30)));
        assertThatThrownBy(this::open).hasMessageContaining("PMDK's header fails its checksum");
    }

    @Test
    void aDrainClearsTheDirtyFlagAndReadsGoOn() throws Throwable {
        mapSyncSucceeds().during(() -> {
            try (Heap heap = open()) {
                assertThat(heap.kind()).isEqualTo(MediumKind.DAX);
                Tree tree = tree(heap);
                tree.put(KEY, KEY);
                // PMDK 2.1 detects that this disk has no counter. PMDK 1.12 treats the missing counter as 0.
                assertThat(header().get(PoolHeader.DIRTY)).isEqualTo((byte) (isCheckOn() ? 1 : 0));
                heap.shutDown();
                assertThat(header().get(PoolHeader.DIRTY)).isZero();
                assertThat(tree.get(KEY)).isEqualTo(KEY);
            }
            assertOpens();
        });
        assertOpens();
    }

    @Test
    void aHeapThatAnEarlierReleaseDrainedOnNvdimmsOpensElsewhere() {
        write();
        leaveDirtyOnOtherNvdimms();
        assertOpens();
    }

    @Test
    void aHeapThatWasLeftOpenOnOtherNvdimmsIsRefused(@TempDir(factory = Place.Disk.class) Path copy)
            throws IOException {
        try (Heap heap = open()) {
            tree(heap).put(KEY, KEY);
            Files.copy(segment(), new HeapPath(copy).segment(0));
        }
        directory = copy;
        leaveDirtyOnOtherNvdimms();
        assertThatThrownBy(this::open).hasMessageContainingAll("lost power unsafely", "pmemtool export");
    }

    @Test
    void aSegmentThatIsMappedOtherwiseThanItsDirectoryIsRefused() {
        write();
        assertThatThrownBy(() -> mapSyncSucceeds().where(2, PROT_READ_WRITE).during(() -> open().close()))
                .hasMessageContainingAll(segment() + " is not mapped directly", "chattr");
        assertThatThrownBy(() -> mapSyncSucceeds().where(2, PROT_READ).during(() -> open().close()))
                .hasMessageContaining(segment() + " is mapped directly");
        assertOpens();
    }

    @Test
    void aNewSegmentIsProbedToo() {
        assertThatThrownBy(() -> mapSyncSucceeds().where(2, PROT_READ_WRITE).during(() -> open().close()))
                .hasMessageContaining("is not mapped directly");
        assertThat(directory).isEmptyDirectory();
    }

    /** Makes {@code mmap} with MAP_SYNC succeed, but only for the DAX probes, which map one byte. */
    private static FailingCall mapSyncSucceeds() {
        return new FailingCall(FailingCall.Call.MMAP, 0).where(1, 1).where(3, MAP_SHARED_VALIDATE_SYNC);
    }

    private void turnCheckOn() {
        assertThat(Function.getFunction("libpmempool.so.1", "pmempool_feature_enable")
                        .invokeInt(new Object[] {segment().toString(), PMEMPOOL_FEAT_SHUTDOWN_STATE, 0}))
                .isZero();
        assertThat(isCheckOn()).isTrue();
    }

    private void leaveDirtyOnOtherNvdimms() {
        turnCheckOn();
        edit(header -> {
            int end = PoolHeader.SHUTDOWN_STATE + PoolHeader.SHUTDOWN_STATE_BYTES;
            header.putLong(PoolHeader.DEVICE_HASH, 42)
                    .put(PoolHeader.DIRTY, (byte) 1)
                    .putLong(end - Long.BYTES, 0);
            int low = 0;
            int high = 0;
            for (int offset = PoolHeader.SHUTDOWN_STATE; offset < end; offset += Integer.BYTES) {
                low += header.getInt(offset);
                high += low;
            }
            header.putInt(end - Long.BYTES, low).putInt(end - Integer.BYTES, high);
        });
    }

    private boolean isCheckOn() {
        return (header().getInt(PoolHeader.FEATURES) & PoolHeader.SHUTDOWN_CHECK) != 0;
    }

    private ByteBuffer header() {
        return edit(header -> {});
    }

    private ByteBuffer edit(Consumer<ByteBuffer> change) {
        ByteBuffer header = ByteBuffer.allocate(PoolHeader.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        try (RandomAccessFile file = new RandomAccessFile(segment().toFile(), "rw")) {
            file.readFully(header.array());
            change.accept(header);
            file.seek(0);
            file.write(header.array());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return header;
    }

    private void write() {
        try (Heap heap = open()) {
            tree(heap).put(KEY, KEY);
        }
    }

    private void assertOpens() {
        try (Heap heap = open()) {
            assertThat(tree(heap).get(KEY)).isEqualTo(KEY);
        }
    }

    private Heap open() {
        return Place.open(directory, Place.options(Durability.PROCESS).withoutThreads());
    }

    private Path segment() {
        return new HeapPath(directory).segment(0);
    }

    private static Tree tree(Heap heap) {
        return new Forest(heap).open(0, "tree", Priority.WRITE);
    }
}
