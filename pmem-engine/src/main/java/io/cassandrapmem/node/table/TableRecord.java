package io.cassandrapmem.node.table;

import io.cassandrapmem.node.disk.DurableFile;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.exceptions.ConfigurationException;

/**
 * What a node remembers of a table beyond any one generation, in a file {@code <table id>.table} that is there only if it has
 * something to say:
 *
 * <pre>
 * spilled                       its SSTables stay where they are until an operator asks
 * replay after SEGMENT:OFFSET   the commit log has nothing for it up to there
 * settled                       all earlier memtables have been flushed, so replay skips the table while it is in a heap
 * </pre>
 *
 * <p>Cassandra learns what not to replay from a table's SSTables, and an absorbed one is gone. Without the last two lines, an old
 * entry in the commit log could bring back a row that has since been deleted and purged.
 *
 * <p>A change that throws has not happened, and {@link #flush} then puts the file right. This object's monitor guards changes.
 */
public final class TableRecord {
    public static final String SUFFIX = ".table";

    private static final Pattern TEXT =
            Pattern.compile("(spilled\n)?(?:replay after (\\d{1,18}):(\\d{1,9})\n)?(settled\n)?");

    private final Path file;

    private volatile boolean spilled;
    private volatile boolean settled;
    private volatile CommitLogPosition floor = CommitLogPosition.NONE;
    /** Whether the file may say something else than the fields. */
    private boolean behind;

    TableRecord(Path file) {
        this.file = file;
        Matcher text = TEXT.matcher(DurableFile.read(file).orElse(""));
        if (!text.matches()) {
            throw new ConfigurationException(
                    file + " is damaged. Delete it, start the node, and repair the table with that id.", false);
        }
        spilled = text.group(1) != null;
        settled = text.group(4) != null;
        if (text.group(2) != null) {
            floor = new CommitLogPosition(Long.parseLong(text.group(2)), Integer.parseInt(text.group(3)));
        }
    }

    public boolean isSpilled() {
        return spilled;
    }

    boolean isSettled() {
        return settled;
    }

    public CommitLogPosition replayFloor() {
        return settled ? CommitLog.instance.getCurrentPosition() : floor;
    }

    public synchronized void setSpilled(boolean value) {
        save(value, settled, floor);
    }

    synchronized void settle(boolean isAllInOneGeneration) {
        save(spilled && !isAllInOneGeneration, true, settled ? floor : CommitLog.instance.getCurrentPosition());
    }

    /** For a start at which no heap holds the table: plain Cassandra may have run since, and logged writes to it. */
    public synchronized void unsettle() {
        if (settled) {
            save(spilled, false, floor);
        }
    }

    /** Comes before a memtable that needs the commit log takes a write. */
    public synchronized void leaveHeap() {
        save(false, false, replayFloor());
    }

    /** For a table that has been dropped. The file goes with the next {@link #flush}. */
    synchronized void forget() {
        behind |= spilled || settled || !floor.equals(CommitLogPosition.NONE);
        spilled = false;
        settled = false;
        floor = CommitLogPosition.NONE;
    }

    synchronized boolean isBehind() {
        return behind;
    }

    synchronized void flush() {
        save(spilled, settled, floor);
    }

    private void save(boolean nextSpilled, boolean nextSettled, CommitLogPosition nextFloor) {
        if (!behind && nextSpilled == spilled && nextSettled == settled && nextFloor.equals(floor)) {
            return;
        }
        String replay = nextFloor.equals(CommitLogPosition.NONE)
                ? ""
                : "replay after " + nextFloor.segmentId + ":" + nextFloor.position + "\n";
        String text = (nextSpilled ? "spilled\n" : "") + replay + (nextSettled ? "settled\n" : "");
        behind = true;
        if (text.isEmpty()) {
            DurableFile.delete(file);
        } else {
            DurableFile.replace(file, text);
        }
        behind = false;
        spilled = nextSpilled;
        settled = nextSettled;
        floor = nextFloor;
    }
}
