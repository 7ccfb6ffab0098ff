package io.cassandrapmem.art.llpl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Witness;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests what operators may do to a heap's files. The heap either opens with all its data, or is refused without any
 * byte of its files being changed.
 */
class SegmentFilesTest {
    private static final byte[] KEY = {1};

    @TempDir(factory = Place.Tmpfs.class)
    private Path tmpfs;

    @TempDir(factory = Place.Disk.class)
    private Path disk;

    private Path directory;
    private Witness witness = newWitness();
    private HeapOptions options = Place.options(Durability.PROCESS);

    @BeforeEach
    void nameDirectory() {
        directory = tmpfs.resolve("heap");
    }

    @Test
    void mediaAreDetected() {
        assertThat(new HeapPath(directory).kind()).isEqualTo(MediumKind.MEMORY);
        assertThat(new HeapPath(disk).kind()).isNotEqualTo(MediumKind.MEMORY);
    }

    @Test
    void aMovedHeapOpens() throws IOException {
        write(1);
        directory = Files.move(directory, tmpfs.resolve("moved"));
        assertOpensWith(1);
    }

    @Test
    void aSparseCopyOpensOnAnotherMediumAndLeavesTheOriginalAlone() throws Exception {
        write(1);
        Path original = directory;
        Map<String, Long> before = checksums(original);
        directory = copy(original, disk.resolve("copy"));
        options.durability(Durability.POWER);
        assertOpensWith(1);
        write(2);
        assertOpensWith(2);
        assertThat(checksums(original)).isEqualTo(before);
    }

    /** A store into a hole of a mapped file raises SIGBUS if the file system is full. */
    @Test
    void noFileOfAnOpenHeapHasAHoleEvenIfItsCopyHad() throws Exception {
        directory = disk.resolve("heap");
        options.durability(Durability.POWER);
        write(1);
        assertThat(List.of(segment(0), directory.resolve("log"))).noneMatch(SegmentFilesTest::isSparse);
        directory = copy(directory, disk.resolve("copy"));
        assertThat(isSparse(segment(0))).isTrue();
        write(2);
        assertThat(isSparse(segment(0))).isFalse();
    }

    private static boolean isSparse(Path file) {
        try {
            Process stat = new ProcessBuilder("stat", "--format=%b", file.toString()).start();
            return Long.parseLong(stat.inputReader().readLine()) * 512 < Files.size(file);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Test
    void aHeapGrowsBySegmentsWhenItsSizeIsRaised() throws IOException {
        writeTwoSegments();
        Files.writeString(directory.resolve("segment-0002.new"), "left by a crash");
        assertOpensWith(1);
        assertThat(new HeapPath(directory).segments()).hasSize(2).allSatisfy(LlplMedium::verifyPoolMetadata);
    }

    @Test
    void aHeapGrowsAgainAndAgainWhileItIsOpen() {
        options = new HeapOptions(1L << 30).durability(Durability.PROCESS);
        try (Heap heap = Place.open(directory, options)) {
            Tree tree = new Forest(heap).open(0, "large", Priority.WRITE);
            for (byte key = 0; key < 75; key++) {
                tree.put(new byte[] {key}, new byte[4 << 20]);
            }
        }
        assertThat(new HeapPath(directory).segments()).hasSizeGreaterThanOrEqualTo(3);
    }

    @Test
    void powerOnTmpfsIsRefusedBeforeAnythingIsMade() {
        assertThatThrownBy(() -> Place.open(directory, options.durability(Durability.POWER)))
                .hasMessageContainingAll(directory.toString(), "volatile memory", "Set `durability: process`");
        assertThat(directory).doesNotExist();
    }

    @Test
    void anUnwritableDirectoryIsRefused() throws IOException {
        Files.setPosixFilePermissions(tmpfs, PosixFilePermissions.fromString("r-x------"));
        assumeFalse(Files.isWritable(tmpfs), "root can write anywhere");
        assertThatThrownBy(this::open).hasMessageContainingAll(tmpfs + " is not writable", "Name a directory");
    }

    @Test
    void aFileInPlaceOfTheDirectoryIsRefused() throws IOException {
        Files.writeString(directory, "text");
        assertThatThrownBy(this::open).hasMessageContainingAll(directory + " is not a directory", "Name a directory");
        assertThat(directory).hasContent("text");
    }

    @Test
    void aMissingHeapIsRefused() throws IOException {
        write(1);
        Files.delete(segment(0));
        assertRefused(segment(0).toString(), "is missing", "start empty");
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aMissingSegmentIsRefused(int number) throws IOException {
        writeTwoSegments();
        Files.delete(segment(number));
        assertRefused(segment(number).toString(), "is missing", "restore the heap");
    }

    @ParameterizedTest
    @ValueSource(longs = {0, 10, 5000, 9 << 20})
    void aSegmentThatIsCutShortIsRefused(long bytes) throws IOException {
        write(1);
        try (RandomAccessFile file = new RandomAccessFile(segment(0).toFile(), "rw")) {
            file.setLength(bytes);
        }
        assertRefused(segment(0).toString(), bytes == 0 ? "is empty" : "cut short", "restore the heap");
    }

    @Test
    void swappedSegmentsAreRefused() throws IOException {
        writeTwoSegments();
        Path aside = Files.move(segment(0), tmpfs.resolve("aside"));
        Files.move(segment(1), segment(0));
        Files.move(aside, segment(1));
        assertRefused(segment(0).toString(), "Give the files their own names back");
    }

    @Test
    void anotherNodesHeapIsRefused() throws IOException {
        write(1);
        Path theirs = directory;
        directory = tmpfs.resolve("ours");
        witness = newWitness();
        write(1);
        directory = theirs;
        assertRefused(segment(0).toString(), "belongs to another node", "records a different heap");
        witness = newWitness();
        assertRefused(segment(0).toString(), "belongs to another node", "records no heap");
    }

    @Test
    void aStaleCopyIsRefused() throws IOException {
        write(1);
        Path backup = Files.copy(segment(0), tmpfs.resolve("backup"));
        write(2);
        Files.move(backup, segment(0), StandardCopyOption.REPLACE_EXISTING);
        assertRefused(segment(0).toString(), "the segment is a stale copy", "start empty");
    }

    @Test
    void aNewerFormatIsRefused() throws IOException {
        write(1);
        try (RandomAccessFile file = new RandomAccessFile(segment(0).toFile(), "rw")) {
            ByteBuffer label = ByteBuffer.allocate(SegmentLabel.BYTES).order(ByteOrder.LITTLE_ENDIAN);
            file.getChannel().read(label, file.length() - SegmentLabel.BYTES);
            CRC32C crc = new CRC32C();
            crc.update(label.putInt(8, SegmentLabel.FORMAT_VERSION + 1).array(), 0, SegmentLabel.BYTES - 4);
            file.getChannel()
                    .write(
                            label.putInt(SegmentLabel.BYTES - 4, (int) crc.getValue())
                                    .flip(),
                            file.length() - SegmentLabel.BYTES);
        }
        assertRefused(segment(0).toString(), "has format version 3", "Run the release that wrote it");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anOlderFormatIsUpgradedAlsoIfAPowerLossLeftThatHalfDone(boolean halfDone) throws IOException {
        write(1);
        ByteBuffer label = ByteBuffer.allocate(SegmentLabel.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        try (RandomAccessFile file = new RandomAccessFile(segment(0).toFile(), "rw")) {
            file.getChannel().read(label, file.length() - SegmentLabel.BYTES);
            byte[] current = label.array().clone();
            CRC32C crc = new CRC32C();
            crc.update(label.putInt(8, 1).array(), 0, SegmentLabel.BYTES - 4);
            if (!halfDone) {
                label.putInt(SegmentLabel.BYTES - 4, (int) crc.getValue());
            }
            file.getChannel().write(label.flip(), file.length() - SegmentLabel.BYTES);

            assertOpensWith(1);
            file.getChannel().read(label.clear(), file.length() - SegmentLabel.BYTES);
            assertThat(label.array()).isEqualTo(current);
        }
    }

    @Test
    void damageToPmdksMetadataIsRefusedBeforePmdkSeesIt() throws IOException {
        write(1);
        try (RandomAccessFile file = new RandomAccessFile(segment(0).toFile(), "rw")) {
            file.seek(10_000);
            file.writeLong(-1);
        }
        assertRefused(segment(0).toString(), "PMDK's metadata fails its checksum");
    }

    @Test
    void aMissingLogIsRefused() throws Exception {
        directory = disk.resolve("heap");
        options.durability(Durability.POWER);
        leaveOpen();
        Files.delete(directory.resolve("log"));
        assertRefused(directory.resolve("log").toString(), "the log is missing");
    }

    @Test
    void aHeapLeftOpenUnderProcessIsRefusedOnlyAfterAReboot() throws Exception {
        directory = disk.resolve("heap");
        options.bootId("before");
        leaveOpen();
        options.bootId("after");
        assertRefused(directory.toString(), "when the machine went down", "pmemtool export");
        options.bootId("before");
        assertOpensWith(1);
        options.bootId("after");
        assertOpensWith(1);
    }

    private Heap open() {
        return Place.open(directory, options.witness(witness));
    }

    private void write(int value) {
        try (Heap heap = open()) {
            write(heap, value);
        }
    }

    private static void write(Heap heap, int value) {
        new Forest(heap).open(0, "tree", Priority.WRITE).put(KEY, new byte[] {(byte) value});
    }

    private void writeTwoSegments() {
        write(1);
        options = new HeapOptions(2 * HeapOptions.MIN_SIZE_BYTES).durability(Durability.PROCESS);
        try (Heap heap = open()) {
            Tree tree = new Forest(heap).open(1, "filler", Priority.WRITE);
            for (byte megabytes = 0; megabytes < 30; megabytes++) {
                tree.put(new byte[] {megabytes}, new byte[1 << 20]);
            }
        }
    }

    /**
     * Continues the test with a copy that was made while the heap was open, which is the state that a crash leaves.
     */
    private void leaveOpen() throws Exception {
        witness = Witness.NONE;
        try (Heap heap = open()) {
            write(heap, 1);
            directory = copy(directory, directory.resolveSibling("left"));
        }
    }

    private void assertOpensWith(int value) {
        try (Heap heap = open()) {
            Forest forest = new Forest(heap);
            assertThat(forest.find(0, "tree").get(KEY)).containsExactly(value);
            assertThat(Check.findings(forest)).isEmpty();
        }
    }

    private void assertRefused(String... words) throws IOException {
        Map<String, Long> before = checksums(directory);
        assertThatThrownBy(this::open).isInstanceOf(HeapException.class).hasMessageContainingAll(words);
        assertThat(checksums(directory)).isEqualTo(before);
    }

    private Path segment(int number) {
        return new HeapPath(directory).segment(number);
    }

    private static Witness newWitness() {
        return new SimulatedMedium(MediumKind.MEMORY).witness();
    }

    private static Path copy(Path from, Path to) throws Exception {
        Process cp = new ProcessBuilder("cp", "-r", "--sparse=always", from.toString(), to.toString()).start();
        assertThat(cp.waitFor()).isZero();
        return to;
    }

    private static Map<String, Long> checksums(Path directory) throws IOException {
        List<Path> files;
        try (Stream<Path> listing = Files.list(directory)) {
            files = listing.toList();
        }
        Map<String, Long> checksums = new TreeMap<>();
        ByteBuffer buffer = ByteBuffer.allocate(1 << 20);
        for (Path file : files) {
            CRC32C crc = new CRC32C();
            try (FileChannel channel = FileChannel.open(file)) {
                while (channel.read(buffer.clear()) > 0) {
                    crc.update(buffer.flip());
                }
            }
            checksums.put(file.getFileName().toString(), crc.getValue());
        }
        return checksums;
    }
}
