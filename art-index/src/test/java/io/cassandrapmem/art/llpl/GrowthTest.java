package io.cassandrapmem.art.llpl;

import static io.cassandrapmem.art.llpl.FailingCall.EIO;
import static io.cassandrapmem.art.llpl.FailingCall.EMFILE;
import static io.cassandrapmem.art.llpl.FailingCall.ENOSPC;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.HeapFullException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Witness;
import io.cassandrapmem.art.llpl.FailingCall.Call;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests adding a segment to a real heap while the necessary system calls fail, or the disk is short of space. */
class GrowthTest {
    private static final byte[] KEY = {1};
    /** More than the first segment holds. */
    private static final byte[] LARGE = new byte[25 << 20];

    private static final int O_RDONLY_CLOEXEC = 0x80000;
    private static final int O_RDWR_CREAT = 0x42;
    private static final int MADV_COLLAPSE = 25;

    @TempDir(factory = Place.Disk.class)
    private Path directory;

    private final Witness witness = new SimulatedMedium(MediumKind.MEMORY).witness();

    @Test
    void aFailureAtAnyCallLeavesTheHeapAsItWasAndGrowthIsRetried() throws Throwable {
        try (Heap heap = openWithRoomForASecondSegment(Durability.PROCESS)) {
            Tree tree = tree(heap);
            List<FailingCall> faults = List.of(
                    new FailingCall(Call.FSYNC, EIO).where(0, FailingCall.descriptorOf(directory)),
                    new FailingCall(Call.FSYNC, ENOSPC),
                    new FailingCall(Call.RENAME, ENOSPC),
                    new FailingCall(Call.MSYNC, EIO).where(1, (int) Segment.bytesFor(7) - SegmentLabel.BYTES),
                    new FailingCall(Call.WRITE, ENOSPC).where(2, SegmentLabel.BYTES),
                    new FailingCall(Call.MMAP, EIO).where(1, (int) Segment.bytesFor(7)),
                    new FailingCall(Call.FLOCK, EIO),
                    new FailingCall(Call.FALLOCATE, ENOSPC),
                    new FailingCall(Call.OPENAT, EMFILE).where(2, O_RDONLY_CLOEXEC),
                    new FailingCall(Call.OPENAT, EMFILE).where(2, O_RDWR_CREAT),
                    new FailingCall(Call.OPENAT, EMFILE));
            List<String> before = filesMappingsAndDescriptors();
            long usableBefore = heap.usableBytes();
            for (FailingCall fault : faults) {
                assertThatThrownBy(() -> fault.during(() -> tree.put(KEY, LARGE)), "%s", fault)
                        .as("%s", fault)
                        .isInstanceOf(HeapFullException.class)
                        .hasMessageContaining("cannot grow");
                assertThat(heap.growthFailure()).isPresent();
                assertThat(heap.usableBytes()).isLessThan(usableBefore);
                assertThat(filesMappingsAndDescriptors()).as("%s", fault).isEqualTo(before);
                tree.put(KEY, KEY);
                heap.tidy();
                assertThat(heap.growthFailure()).isEmpty();
                assertThat(heap.usableBytes()).isEqualTo(usableBefore);
            }
            tree.put(KEY, LARGE);
        }
        assertOpensWith(LARGE);
    }

    @Test
    void aHeapThatIsShortOfPagesGrowsWhenItTidiesAfterAFailure() throws Throwable {
        try (Heap heap = openWithRoomForASecondSegment(Durability.PROCESS)) {
            Tree tree = tree(heap);
            FailingCall fault = new FailingCall(Call.RENAME, EIO);
            fault.during(() -> {
                tree.put(KEY, new byte[18 << 20]);
                heap.tidy();
            });
            assertThat(heap.growthFailure().orElseThrow()).contains("Input/output error");
            heap.tidy();
            assertThat(heap.growthFailure()).isEmpty();
            assertThat(new HeapPath(directory).segments()).hasSize(2);
        }
    }

    /**
     * After a failed growth, a crash can bring the deleted segment file back. The heap's counter has advanced in the
     * meantime, so the segment's counter is behind.
     */
    @Test
    void aSegmentThatWasNamedButNeverUsedIsNotTakenForAStaleCopy(@TempDir(factory = Place.Disk.class) Path aside)
            throws IOException {
        HeapPath path = new HeapPath(directory);
        Witness.Testimony beforeGrowth;
        try (Heap heap = openWithRoomForASecondSegment(Durability.PROCESS)) {
            Tree tree = tree(heap);
            tree.put(KEY, KEY);
            Files.copy(path.segment(0), aside.resolve("first"));
            beforeGrowth = witness.read().orElseThrow();
            assertThatThrownBy(() -> tree.put(KEY, new byte[60 << 20])).isInstanceOf(HeapFullException.class);
        }
        Files.move(path.segment(1), aside.resolve("second"));
        Files.delete(path.segment(0));
        Files.move(aside.resolve("first"), path.segment(0));
        witness.write(beforeGrowth);
        for (int open = 0; open < 3; open++) {
            assertOpensWith(KEY);
        }
        Files.move(aside.resolve("second"), path.segment(1));
        assertOpensWith(KEY);
        assertOpensWith(KEY);
    }

    @Test
    void theLogOpensNoFileOnceTheHeapIsOpen() throws Throwable {
        openWithRoomForASecondSegment(Durability.POWER).close();
        try (Heap heap = Place.open(directory, options(64).durability(Durability.POWER))) {
            Tree tree = tree(heap);
            new FailingCall(Call.OPENAT, EMFILE).during(() -> {
                tree.put(KEY, KEY);
                heap.secure();
                heap.shutDown();
            });
            assertThat(heap.isClosedCleanly()).isTrue();
        }
        assertOpensWith(KEY);
    }

    @Test
    void growthLeavesFreeWhatIsAskedAtTheTimeButAFirstSegmentIsMade() {
        AtomicLong leaveFree = new AtomicLong(Long.MAX_VALUE);
        try (Heap heap = Place.open(directory, options(128).leaveFree(leaveFree::get))) {
            assertThat(new HeapPath(directory).sizeBytes()).isLessThanOrEqualTo(HeapOptions.MIN_SIZE_BYTES);
            assertThat(heap.freeBytes()).isLessThan(LARGE.length);

            leaveFree.set(0);
            heap.tidy();
            assertThat(heap.freeBytes()).isGreaterThan(LARGE.length);

            leaveFree.set(Long.MAX_VALUE);
            assertThatThrownBy(() -> tree(heap).put(KEY, LARGE)).hasMessageContaining("its file system has no room");
            assertThat(heap.usableBytes()).isLessThan(LARGE.length);

            leaveFree.set(0);
            heap.tidy();
            tree(heap).put(KEY, LARGE);
        }
    }

    /** Unslowed, the writer would use up the first segment within a second, and then wait for the growth. */
    @Test
    void writesGoOnWhileASegmentTakesLongToMake() throws Exception {
        CountDownLatch growthBegan = new CountDownLatch(1);
        CompletableFuture<Void> growthMayEnd = new CompletableFuture<>();
        AtomicBoolean isOpen = new AtomicBoolean();
        HeapOptions options = new HeapOptions(512 << 20)
                .durability(Durability.PROCESS)
                .leaveFree(() -> {
                    if (isOpen.get() && isCalledByGrowth()) {
                        growthBegan.countDown();
                        growthMayEnd.join();
                    }
                    return 0;
                });
        try (Heap heap = Place.open(directory, options)) {
            isOpen.set(true);
            Tree tree = tree(heap);
            Semaphore writes = new Semaphore(0);
            CompletableFuture<Void> writer = CompletableFuture.runAsync(() -> {
                for (int key = 0; heap.segmentCount() == 1; key++) {
                    tree.put(ByteBuffer.allocate(Integer.BYTES).putInt(key).array(), new byte[4000]);
                    writes.release();
                }
            });
            try {
                assertThat(growthBegan.await(1, TimeUnit.MINUTES)).isTrue();
                Thread.sleep(3000);
                writes.drainPermits();
                assertThat(writes.tryAcquire(50, 30, TimeUnit.SECONDS)).isTrue();
                assertThat(heap.segmentCount()).isOne();
            } finally {
                growthMayEnd.complete(null);
                writer.get();
            }
        }
    }

    private static boolean isCalledByGrowth() {
        return StackWalker.getInstance()
                .walk(frames -> frames.anyMatch(frame -> frame.getMethodName().equals("grow")));
    }

    /** Only the first segment is opened by PMDK. A clean shutdown leaves no journal that could redo a lost store. */
    @Test
    void aLaterSegmentTakesWritesAfterTheHeapHasBeenOpenedAgain() {
        try (Heap heap = openWithRoomForASecondSegment(Durability.PROCESS)) {
            tree(heap).put(KEY, LARGE);
            tree(heap).remove(KEY);
            assertThat(heap.segmentCount()).isEqualTo(2);
        }
        byte[] other = new byte[LARGE.length];
        Arrays.fill(other, (byte) 7);

        try (Heap heap = Place.open(directory, options(64))) {
            tree(heap).put(KEY, other);
        }

        assertOpensWith(other);
    }

    @Test
    void aHeapOnTmpfsGrowsOnAKernelThatRefusesHugePages(@TempDir(factory = Place.Tmpfs.class) Path tmpfs)
            throws Throwable {
        directory = tmpfs;
        try (Heap heap = openWithRoomForASecondSegment(Durability.PROCESS)) {
            Tree tree = tree(heap);
            new FailingCall(Call.MADVISE, FailingCall.EINVAL)
                    .where(2, MADV_COLLAPSE)
                    .during(() -> tree.put(KEY, LARGE));
        }
        assertOpensWith(LARGE);
    }

    private Heap openWithRoomForASecondSegment(Durability durability) {
        try (Heap heap = Place.open(directory, options(32).durability(durability))) {
            tree(heap).put(KEY, new byte[0]);
        }
        return Place.open(directory, options(64).durability(durability));
    }

    private HeapOptions options(long mebibytes) {
        return new HeapOptions(mebibytes << 20)
                .durability(Durability.PROCESS)
                .witness(witness)
                .withoutThreads();
    }

    private void assertOpensWith(byte[] value) {
        try (Heap heap = Place.open(directory, options(64))) {
            assertThat(tree(heap).get(KEY)).isEqualTo(value);
            assertThat(Check.findings(new Forest(heap))).isEmpty();
        }
    }

    private static Tree tree(Heap heap) {
        return new Forest(heap).open(0, "tree", Priority.WRITE);
    }

    private List<String> filesMappingsAndDescriptors() throws IOException {
        List<String> all = new ArrayList<>(Files.readAllLines(Path.of("/proc/self/maps")));
        try (Stream<Path> files = Files.list(directory);
                Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
            files.forEach(file -> all.add(file.toString()));
            for (Path descriptor : descriptors.toList()) {
                try {
                    all.add("descriptor of " + Files.readSymbolicLink(descriptor));
                } catch (NoSuchFileException e) {
                    all.add("closed by another thread: " + descriptor);
                }
            }
        }
        return all.stream()
                .filter(line -> line.contains(directory.toString()))
                .sorted()
                .toList();
    }
}
