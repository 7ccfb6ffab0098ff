package io.cassandrapmem.tool;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.hash.HashCode;
import com.google.common.hash.Hashing;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.cli.Console;
import io.cassandrapmem.cli.Program;
import io.cassandrapmem.cli.Refusal;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.PlainTable;
import io.cassandrapmem.storage.store.Generation;
import io.cassandrapmem.storage.store.Store;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.ISSTableScanner;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.io.util.File;
import org.apache.cassandra.schema.TableMetadataRef;

/** A real heap with one table, with methods that damage the heap's files and run pmemtool on them. Not thread-safe. */
final class HeapOnFiles implements AutoCloseable {
    final Path root;
    final Path directory;
    private Heap heap;
    private PlainTable table;
    private final Set<String> written = new HashSet<>();
    private final ByteArrayOutputStream output = new ByteArrayOutputStream();
    private Path examined;

    /** Creates the heap under {@code target}, because the system's temporary folder is often a tmpfs. */
    HeapOnFiles(HeapOptions options) throws IOException {
        RandomRows.initializeCassandra();
        root = Files.createTempDirectory(Path.of("target").toAbsolutePath(), "tool");
        directory = root.resolve("heap");
        examined = directory;
        heap = Heap.open(LlplMedium.open(new HeapPath(directory)), options.withoutThreads());
        table = new PlainTable(Store.open(heap, occupied -> {}), new FakeClock());
    }

    /** Returns the text with which a row's value starts. No other row has that text. */
    static String label(int partition, int row) {
        return "<" + partition + ":" + row + ">";
    }

    PlainTable table() {
        return table;
    }

    Set<String> written() {
        return written;
    }

    void insert(int partition, int rows, int valueBytes) {
        for (int row = 0; row < rows; row++) {
            byte[] value = Arrays.copyOf(label(partition, row).getBytes(UTF_8), valueBytes);
            table.insert(partition, IntStream.of(row), ByteBuffer.wrap(value), Cell.NO_TTL);
            written.add(label(partition, row));
        }
    }

    void reopen(HeapOptions options) {
        heap.close();
        heap = Heap.open(LlplMedium.open(new HeapPath(directory)), options.withoutThreads());
        Generation generation = Store.open(heap, occupied -> {}).generations().get(0);
        generation.useSchema(() -> PlainTable.METADATA);
        table = new PlainTable(generation, new FakeClock());
    }

    void stop() {
        heap.close();
    }

    /** Simulates a crash: copies the files of the open heap, and makes later calls use the copy. */
    void crash() throws IOException {
        examined = Files.createDirectory(root.resolve("crashed"));
        for (Path file : MoreFiles.listFiles(directory)) {
            Files.copy(file, examined.resolve(file.getFileName()));
        }
        heap.close();
    }

    Path file(String name) {
        return examined.resolve(name);
    }

    void cut(String name, long bytes) throws IOException {
        try (FileChannel file = FileChannel.open(file(name), StandardOpenOption.WRITE)) {
            file.truncate(bytes);
        }
    }

    /** Flips one bit in each occurrence of {@code text} in the heap's file {@code name}. */
    void damage(String name, String text) throws IOException {
        String content = Files.readString(file(name), StandardCharsets.ISO_8859_1);
        assertThat(content.contains(text)).as("%s holds %s", name, text).isTrue();
        for (int at = content.indexOf(text); at >= 0; at = content.indexOf(text, at + 1)) {
            damage(name, at);
        }
    }

    void damage(String name, long offset) throws IOException {
        try (RandomAccessFile file = new RandomAccessFile(file(name).toFile(), "rw")) {
            file.seek(offset);
            int old = file.read();
            file.seek(offset);
            file.write(old ^ 1);
        }
    }

    /** Runs a subcommand on the heap, whose files must not change. Returns whether it succeeded. */
    boolean run(String subcommand, String... more) throws IOException {
        Map<Path, HashCode> before = checksums();
        output.reset();
        PrintStream stream = new PrintStream(output, true, UTF_8);
        try {
            Program.run(
                    new PmemTool(),
                    new Console(stream, stream),
                    Stream.concat(Stream.of(subcommand, examined.toString()), Stream.of(more))
                            .toArray(String[]::new));
            return true;
        } catch (Refusal e) {
            stream.println("error: " + e.getMessage());
            return false;
        } finally {
            assertThat(checksums()).isEqualTo(before);
        }
    }

    String output() {
        return output.toString(UTF_8);
    }

    boolean export() throws IOException {
        return run("export", root.resolve("out").toString());
    }

    /** The labels of the live rows in the export, as Cassandra reads them. */
    Set<String> exported() throws IOException {
        Set<String> labels = new HashSet<>();
        for (Path file : MoreFiles.listFiles(root.resolve("out/ks/t"))) {
            if (file.toString().endsWith("-Data.db")) {
                read(file, labels);
            }
        }
        return labels;
    }

    private void read(Path dataFile, Set<String> labels) {
        SSTableReader sstable = SSTableReader.openNoValidation(
                null,
                Descriptor.fromFileWithComponent(new File(dataFile), "ks", "t").left,
                TableMetadataRef.forOfflineTools(PlainTable.METADATA));
        try (ISSTableScanner scanner = sstable.getScanner()) {
            scanner.forEachRemaining(partition -> table.values(partition)
                    .values()
                    .forEach(value -> labels.add(
                            UTF_8.decode(value.duplicate()).toString().trim())));
        } finally {
            sstable.selfRef().release();
        }
    }

    private Map<Path, HashCode> checksums() throws IOException {
        Map<Path, HashCode> checksums = new HashMap<>();
        for (Path file : MoreFiles.listFiles(examined)) {
            checksums.put(file, MoreFiles.asByteSource(file).hash(Hashing.crc32()));
        }
        return checksums;
    }

    @Override
    public void close() throws IOException {
        heap.close();
        MoreFiles.deleteRecursively(root, RecursiveDeleteOption.ALLOW_INSECURE);
    }
}
