package io.cassandrapmem.tool;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import com.google.common.collect.Sets;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.llpl.BadMemory;
import io.cassandrapmem.art.llpl.HeapPath;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Tests {@code info}, {@code check} and {@code export} on sound and damaged heaps. Each run also asserts that the
 * heap's files do not change.
 */
class OfflineCommandsTest {
    private static final String FIRST = "segment-0000";
    private static final int WIDE = -1;
    /** A row of this size has a block to itself, in which its label can be found. */
    private static final int UNSHARED_ROW_BYTES = 520;

    @AutoClose
    private HeapOnFiles heap;

    private static HeapOptions process() {
        return new HeapOptions(HeapOptions.MIN_SIZE_BYTES).durability(Durability.PROCESS);
    }

    private void load(HeapOptions options) throws IOException {
        heap = new HeapOnFiles(options);
        IntStream.range(0, 50).forEach(partition -> heap.insert(partition, 1, 20));
        heap.insert(WIDE, 200, UNSHARED_ROW_BYTES);
    }

    @Test
    void aSoundHeapIsDescribedCheckedAndExportedWhole() throws IOException {
        load(process());
        heap.table().deletePartition(7);
        heap.table().deleteRange(WIDE, 10, 10);
        heap.stop();

        assertThat(heap.run("info")).isTrue();
        assertThat(heap.output()).contains("closed cleanly").containsPattern("\n51 .* ks.t");
        assertThat(heap.run("check")).as(heap::output).isTrue();
        assertThat(heap.export()).as(heap::output).isTrue();
        assertThat(heap.exported()).isEqualTo(without(HeapOnFiles.label(7, 0), HeapOnFiles.label(WIDE, 10)));
        assertThat(heap.root.resolve("out/ks/t/schema.cql")).content().contains("CREATE TABLE IF NOT EXISTS ks.t");

        assertThat(heap.root.resolve("out/ks/t/nb-1-big-Data.db")).exists();
        assertThat(heap.run("export", heap.root + "/five", "--cassandra-5")).isTrue();
        assertThat(heap.root.resolve("five/ks/t/oa-1-big-Data.db")).exists();

        assertThat(heap.export()).isFalse();
        assertThat(heap.output()).contains("is not an empty directory");
    }

    @Test
    void aHeapInUseIsRefused() throws IOException {
        load(process());
        assertThat(heap.run("check")).isFalse();
        assertThat(heap.output()).contains("in use by another process");
    }

    @Test
    void damagedBlocksCostOnlyTheirOwnRows() throws IOException {
        load(process());
        heap.stop();
        heap.damage(FIRST, HeapOnFiles.label(3, 0));
        heap.damage(FIRST, HeapOnFiles.label(WIDE, 150));

        assertFound("ks.t: Damage in " + heap.file(FIRST), "has 2 findings");
        assertThat(heap.output()).contains("Lost: one or more partitions", "Lost: rows of partition ffffffff");
        assertThat(heap.exported()).isEqualTo(without(HeapOnFiles.label(3, 0), HeapOnFiles.label(WIDE, 150)));
    }

    @Test
    void aDamagedRunCostsOnlyItsOwnRows() throws IOException {
        heap = new HeapOnFiles(process());
        heap.insert(WIDE, 200, 300);
        heap.stop();
        heap.damage(FIRST, HeapOnFiles.label(WIDE, 150));

        assertFound("rows of partition ffffffff");
        assertThat(heap.exported())
                .isEqualTo(without(IntStream.of(150, 151, 152)
                        .mapToObj(row -> HeapOnFiles.label(WIDE, row))
                        .toArray(String[]::new)));
    }

    @Test
    void aBadSectorCostsOnlyItsOwnRows() throws Throwable {
        load(process());
        heap.stop();
        BadMemory.badSector(BadMemory.pageWith(heap.file(FIRST), HeapOnFiles.label(WIDE, 150)))
                .during(() -> assertThatCode(() -> assertFound("the device cannot read it"))
                        .doesNotThrowAnyException());
        assertThat(heap.exported()).isSubsetOf(heap.written()).hasSizeBetween(250 - 3, 250 - 1);
    }

    @Test
    void rowsThatALostRangeTombstoneMayHaveDeletedAreLeftOut() throws IOException {
        load(process());
        heap.table().deleteRange(WIDE, 10, 19);
        heap.table()
                .deleteRange(WIDE, 100, ByteBuffer.wrap("ZZZZ".getBytes(UTF_8)).getInt());
        heap.stop();
        heap.damage(FIRST, "ZZZ");

        assertFound("rows of partition ffffffff");
        assertThat(heap.exported())
                .isEqualTo(without(IntStream.range(10, 200)
                        .mapToObj(row -> HeapOnFiles.label(WIDE, row))
                        .toArray(String[]::new)));
    }

    @Test
    void damageToPmdksMetadataIsFoundAndCostsNoRow() throws IOException {
        load(process());
        heap.stop();
        heap.damage(FIRST, 10_000);

        assertThat(heap.run("check")).isFalse();
        assertThat(heap.output()).contains(heap.file(FIRST) + ": PMDK's metadata fails its checksum");
        assertThat(heap.export()).isTrue();
        assertThat(heap.exported()).isEqualTo(heap.written());
    }

    @ParameterizedTest
    @CsvSource({"segment-0001, missing", "segment-0001, cut short", "segment-0002, missing"})
    void whatLiesInOtherSegmentsIsSaved(String segment, String fault) throws IOException {
        loadThreeSegments();
        if (fault.equals("missing")) {
            Files.delete(heap.file(segment));
        } else {
            heap.cut(segment, 12 << 20);
        }

        assertFound(heap.file(segment) + ": the file is " + fault);
        Set<String> exported = heap.exported();
        assertThat(heap.written()).containsAll(exported).hasSizeGreaterThan(exported.size());
        assertThat(exported).contains(HeapOnFiles.label(WIDE, 0));
        if (segment.equals("segment-0001")) {
            assertThat(exported).as("rows behind the gap").contains(HeapOnFiles.label(1000 + 44, 0));
        }
    }

    @Test
    void aCrashedHeapIsReadAsRecoveryWouldLeaveIt() throws IOException {
        load(new HeapOptions(HeapOptions.MIN_SIZE_BYTES));
        heap.crash();
        assertThat(heap.run("info")).isTrue();
        assertThat(heap.output()).contains("left open");
        assertThat(heap.run("check")).as(heap::output).isTrue();
        assertThat(heap.export()).isTrue();
        assertThat(heap.exported()).isEqualTo(heap.written());
    }

    @Test
    void aDamagedLogIsReportedAndWhatPrecedesItSaved() throws IOException {
        load(new HeapOptions(HeapOptions.MIN_SIZE_BYTES));
        heap.crash();
        heap.damage("log", HeapOnFiles.label(WIDE, 199));

        assertFound(heap.file("log").toString());
        assertThat(heap.exported()).isSubsetOf(heap.written()).containsAll(without(HeapOnFiles.label(WIDE, 199)));
    }

    @Test
    void aHeapLeftOpenBeforeARebootIsExportedButNotVouchedFor() throws IOException {
        load(process().bootId("an earlier boot"));
        heap.crash();
        assertFound("when the machine went down");
        assertThat(heap.exported()).isEqualTo(heap.written());
    }

    /** Builds a heap of three segments. The heap is reopened with a larger size twice, to get small segments. */
    private void loadThreeSegments() throws IOException {
        load(process());
        for (int partition = 1000; partition < 1045; partition++) {
            if (partition == 1010 || partition == 1028) {
                heap.reopen(new HeapOptions((partition == 1010 ? 46L : 90L) << 20).durability(Durability.PROCESS));
            }
            heap.insert(partition, 1, 1 << 20);
        }
        heap.stop();
        assertThat(new HeapPath(heap.directory).segments()).hasSize(3);
    }

    private void assertFound(String... words) throws IOException {
        assertThat(heap.run("check")).as(heap::output).isFalse();
        assertThat(heap.output()).contains(words);
        assertThat(heap.export()).as(heap::output).isFalse();
        assertThat(heap.output()).contains(words[0], "is incomplete");
    }

    private Set<String> without(String... labels) {
        return Sets.difference(heap.written(), Set.of(labels)).immutableCopy();
    }
}
