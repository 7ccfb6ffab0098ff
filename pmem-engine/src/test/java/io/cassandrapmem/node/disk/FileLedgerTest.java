package io.cassandrapmem.node.disk;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.node.disk.FolderChanges.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.io.sstable.SSTableId;
import org.apache.cassandra.io.sstable.SSTableIdFactory;
import org.apache.cassandra.io.sstable.SequenceBasedSSTableId;
import org.apache.cassandra.schema.TableId;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests how the next start classifies the changes to a table's folder. Each test begins with one SSTable in the table,
 * and with a second id issued for a snapshot's SSTable.
 */
class FileLedgerTest {
    private static final SSTableId FIRST = new SequenceBasedSSTableId(1);

    @TempDir
    private Path data;

    private Path folder;
    private FileLedger.Owner table;
    private FileLedger ledger;
    private String own;
    private SSTableId ofSnapshot;

    @BeforeEach
    void record() throws IOException {
        DatabaseDescriptor.clientInitialization(false);
        folder = Files.createDirectories(data.resolve("ks/t-1"));
        table = FileLedger.Owner.of("pmem", "ks.t", List.of(folder));
        ledger = reopen();
        own = write(ledger.ids.next(FIRST));
        ofSnapshot = ledger.ids.nextForSnapshot();
        ledger.update(table);
    }

    @Test
    void anSSTableThatCameJustBeforeACrashIsTheTablesOwn() throws IOException {
        write(ledger.nextId(table, FIRST));

        assertThat(verdict()).isEqualTo(Kind.NONE);
    }

    @Test
    void aCrashBetweenTheFoldersNewMarkAndTheLedgersIsNoRestore() throws IOException {
        byte[] before = Files.readAllBytes(data.resolve("1.files"));
        reopen().update(table);
        Files.write(data.resolve("1.files"), before);

        assertThat(verdict()).isEqualTo(Kind.NONE);
    }

    @Test
    void aSnapshotsFilesAreARestoreOnlyWithoutTheMarkOrWithTheOperatorsWord() throws IOException {
        write(ofSnapshot);
        assertThat(verdict()).isEqualTo(Kind.UNCLEAR);

        FolderMark.choose(folder, FolderMark.Choice.MERGE);
        assertThat(verdict()).isEqualTo(Kind.MERGED);

        Files.delete(folder.resolve(FolderMark.FILE_NAME));
        assertThat(verdict()).isEqualTo(Kind.REPLACED);
    }

    @Test
    void afterACrashEvenAnSSTableWithAHigherIdIsAnothers() throws IOException {
        write(new SSTableIds().next(new SequenceBasedSSTableId(2_000_000_000)));

        assertThat(verdict()).isEqualTo(Kind.UNCLEAR);
    }

    @Test
    void anIdThatCannotBeRecordedIsGivenOutAndRecordedLater() throws IOException {
        Path obstacle = Files.createDirectory(data.resolve("1.files.new"));
        write(ledger.nextId(table, FIRST));
        assertThat(ledger.isBehind()).isTrue();

        Files.delete(obstacle);
        ledger.update(table);
        assertThat(verdict()).isEqualTo(Kind.NONE);
    }

    @Test
    void aDiscardedSSTableThatIsPutBackIsAQuestion() throws IOException, InterruptedException {
        ledger.discard(table, new Discards(Set.of(own), Set.of()), Map.of());
        assertThat(verdict()).isEqualTo(Kind.NONE);

        // File timestamps advance in steps of a few milliseconds, so wait for the next step. The move then changes the
        // file's ctime but not its modification time.
        Thread.sleep(20);
        Path file = folder.resolve(own + "-Data.db");
        Files.move(Files.move(file, data.resolve("aside")), file);

        FolderChanges changes = reopen().changes(table.folders());
        assertThat(changes.kind).isEqualTo(Kind.UNCLEAR);
        assertThat(changes.returned).containsExactly(own);
    }

    @Test
    void aStartKeepsAnOrphanedSSTableFromItsTableAndDoesNotDeleteIt() throws IOException {
        ledger.orphan(Set.of(own));
        ledger.update(table);

        FileLedger next = reopen();
        next.deleteDiscarded(table.folders());
        next.clearDiscards();
        next.deleteIfUnused(table, () -> false);

        assertThat(reopen().isDiscardedOrOrphaned(own) && next.isDiscardedOrOrphaned(own))
                .isTrue();
        assertThat(SSTableFiles.namesIn(folder)).containsExactly(own);
    }

    @Test
    void aFolderThatWasLeftInAnotherDataDirectoryIsAQuestion() throws IOException {
        Path other = data.resolve("other/ks/t-1");
        table = FileLedger.Owner.of("pmem", "ks.t", List.of(other, folder));
        ledger.update(table);

        FolderMark.choose(other, FolderMark.Choice.REPLACE);
        assertThat(reopen().changes(table.folders()))
                .matches(change -> change.kind == Kind.UNCLEAR && change.folder.equals(folder));

        FolderMark.choose(folder, FolderMark.Choice.REPLACE);
        assertThat(verdict()).isEqualTo(Kind.REPLACED);
    }

    @Test
    void aFolderThatCannotBeMarkedDoesNotKeepTheLedgerFromBeingWritten() throws IOException {
        Path failing = Files.createDirectories(data.resolve("failing/ks/t-1"));
        Files.createDirectory(failing.resolve(FolderMark.FILE_NAME + ".new"));
        table = FileLedger.Owner.of("pmem", "ks.t", List.of(failing, folder));

        reopen().update(table);

        assertThat(verdict()).isEqualTo(Kind.NONE);
    }

    @Test
    void withoutALedgerOnlyABackupThatHasNotBeenAbsorbedIsAQuestion() throws IOException {
        Files.delete(data.resolve("1.files"));
        Files.delete(folder.resolve(FolderMark.FILE_NAME));
        Files.writeString(folder.resolve("manifest.json"), "{\"files\": [\"nb-1-big-Data.db\"]}");
        assertThat(verdict()).isEqualTo(Kind.NONE);

        SSTableFiles.delete(table.folders(), own);
        write(FIRST);
        assertThat(verdict()).isEqualTo(Kind.UNCLEAR);
    }

    @Test
    void aBaseTablesLedgerKeepsWhatItsViewHasLostUntilTheViewsLedgerHasIt() {
        TableId id = TableId.generate();
        Discards ofView = new Discards(Set.of("nb-3-big"), Set.of("8 pmem"));
        FileLedger view = new FileLedger(data.resolve("2.files"));
        ledger.discard(table, new Discards(Set.of(), Set.of()), Map.of(id, ofView));

        reopen().forEachOfViews((found, discards) -> {
            assertThat(found).isEqualTo(id);
            view.adopt(discards);
        });
        assertThat(view.isDiscardedOrOrphaned("nb-3-big") && view.isTruncated("8 pmem"))
                .isTrue();

        ledger.viewHasRecorded(id, ofView);
        ledger.update(table);
        assertThat(data.resolve("1.files")).content().doesNotContain("view");
    }

    @Test
    void aDeletedFolderIsTheRestoreOfAnEmptyTableUnlessItsKeyspaceIsGoneToo() throws IOException {
        StrictFiles.delete(folder);
        assertThat(verdict()).isEqualTo(Kind.REPLACED);

        StrictFiles.delete(folder.getParent());
        assertThat(verdict()).isEqualTo(Kind.UNCLEAR);
    }

    @Test
    void aLostMarkAloneIsNoRestore() throws IOException {
        Files.delete(folder.resolve(FolderMark.FILE_NAME));

        assertThat(verdict()).isEqualTo(Kind.UNCLEAR);
    }

    @Test
    void theNextStartFinishesADiscard() throws IOException {
        ledger.discard(table, new Discards(Set.of(own), Set.of("7 pmem")), Map.of());

        FileLedger next = reopen();
        next.deleteDiscarded(table.folders());

        assertThat(next.isTruncated("7 pmem")).isTrue();
        assertThat(SSTableFiles.namesIn(folder)).isEmpty();
    }

    @Test
    void noIdIsUsedAgainAfterAStartWithoutSSTablesThoughIdsHaveRunAheadOfTheClock() {
        SSTableId last = ledger.ids.next(new SequenceBasedSSTableId(2_000_000_000));
        ledger.update(table);

        assertThat(SSTableIdFactory.COMPARATOR.compare(reopen().ids.next(FIRST), last))
                .isPositive();
    }

    private FileLedger reopen() {
        return new FileLedger(data.resolve("1.files"));
    }

    private Kind verdict() {
        return reopen().changes(table.folders()).kind;
    }

    private String write(SSTableId id) throws IOException {
        String name = "nb-" + id + "-big";
        Files.writeString(folder.resolve(name + "-Data.db"), "rows");
        return name;
    }
}
