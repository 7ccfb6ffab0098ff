package io.cassandrapmem.node.table;

import io.cassandrapmem.node.disk.DurableFile;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.annotation.concurrent.GuardedBy;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.exceptions.ConfigurationException;

/**
 * The durable state of a table that outlives its generations. It is stored in the file {@code <table id>.table}, which
 * exists only if at least one of these lines applies:
 *
 * <pre>
 * spilled                       the table's SSTables are not absorbed until an operator asks
 * spilled for room              instead: they are also absorbed once they fit with a wide margin
 * replay after SEGMENT:OFFSET   commit log replay skips the table's entries up to this position
 * settled                       all earlier memtables have been flushed, so replay skips the table while in a heap
 * </pre>
 *
 * <p>Cassandra learns from a table's SSTables which commit log entries not to replay, but an absorbed SSTable has been
 * deleted. Without the last two lines, replaying an old entry could bring back a row that has since been deleted and
 * purged.
 *
 * <p>If a change throws, the fields keep their old values, and the next {@link #flush} rewrites the file to match them.
 * This object's monitor guards all changes. Any thread may read the volatile fields without the monitor.
 */
public final class TableRecord {
    public static final String SUFFIX = ".table";

    private static final Pattern TEXT =
            Pattern.compile("(spilled(?: for room)?\n|)(?:replay after (\\d{1,18}):(\\d{1,9})\n)?(settled\n)?");

    /** Why the table's SSTables are not absorbed. */
    public enum Spill {
        NONE(""),
        ON_REQUEST("spilled\n"),
        FOR_ROOM("spilled for room\n");

        private final String line;

        Spill(String line) {
            this.line = line;
        }
    }

    private final Path file;

    private volatile Spill spill;
    private volatile boolean settled;
    private volatile CommitLogPosition floor = CommitLogPosition.NONE;
    /** Whether the file may differ from the fields, after a failed write or after {@link #forget}. */
    @GuardedBy("this")
    private boolean fileMayDiffer;

    TableRecord(Path file) {
        this.file = file;
        Matcher text = TEXT.matcher(DurableFile.read(file).orElse(""));
        if (!text.matches()) {
            throw new ConfigurationException(
                    file + " is damaged. Delete it, start the node, and repair the table with that id.", false);
        }
        spill = Stream.of(Spill.values())
                .filter(kind -> kind.line.equals(text.group(1)))
                .findAny()
                .orElseThrow();
        settled = text.group(4) != null;
        if (text.group(2) != null) {
            floor = new CommitLogPosition(Long.parseLong(text.group(2)), Integer.parseInt(text.group(3)));
        }
    }

    public boolean isSpilled() {
        return spill != Spill.NONE;
    }

    public boolean isSpilledForRoom() {
        return spill == Spill.FOR_ROOM;
    }

    boolean isSettled() {
        return settled;
    }

    /**
     * The position up to which replay skips the table's entries. For a settled table this is the current end of the
     * commit log.
     */
    public CommitLogPosition replayFloor() {
        return settled ? CommitLog.instance.getCurrentPosition() : floor;
    }

    public synchronized void setSpill(Spill value) {
        save(value, settled, floor);
    }

    /**
     * Records that the table has no memtable left that needs the commit log.
     *
     * @param isAllInOneGeneration whether one generation holds all the table's rows, which clears the spilled flag
     */
    synchronized void settle(boolean isAllInOneGeneration) {
        save(
                isAllInOneGeneration ? Spill.NONE : spill,
                true,
                settled ? floor : CommitLog.instance.getCurrentPosition());
    }

    /**
     * Clears the settled flag when the table is opened and no heap holds it. Cassandra may have run without this engine
     * since the flag was set, and logged writes to the table that must be replayed.
     */
    public synchronized void unsettle() {
        if (settled) {
            save(spill, false, floor);
        }
    }

    /**
     * Clears both flags, and keeps the current replay floor. Call this before a memtable that needs the commit log
     * takes a write.
     */
    public synchronized void leaveHeap() {
        save(Spill.NONE, false, replayFloor());
    }

    /** Clears the state of a table that has been dropped. The next {@link #flush} deletes the file. */
    synchronized void forget() {
        fileMayDiffer |= isSpilled() || settled || !floor.equals(CommitLogPosition.NONE);
        spill = Spill.NONE;
        settled = false;
        floor = CommitLogPosition.NONE;
    }

    synchronized boolean needsFlush() {
        return fileMayDiffer;
    }

    synchronized void flush() {
        save(spill, settled, floor);
    }

    @GuardedBy("this")
    private void save(Spill nextSpill, boolean nextSettled, CommitLogPosition nextFloor) {
        if (!fileMayDiffer && nextSpill == spill && nextSettled == settled && nextFloor.equals(floor)) {
            return;
        }
        String replay = nextFloor.equals(CommitLogPosition.NONE)
                ? ""
                : "replay after " + nextFloor.segmentId + ":" + nextFloor.position + "\n";
        String text = nextSpill.line + replay + (nextSettled ? "settled\n" : "");
        fileMayDiffer = true;
        if (text.isEmpty()) {
            DurableFile.delete(file);
        } else {
            DurableFile.replace(file, text);
        }
        fileMayDiffer = false;
        spill = nextSpill;
        settled = nextSettled;
        floor = nextFloor;
    }
}
