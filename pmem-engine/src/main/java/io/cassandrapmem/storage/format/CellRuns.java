package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.EXPLICIT_LENGTHS;
import static io.cassandrapmem.storage.format.RowLayout.EXTRA_ITEMS_MASK;
import static io.cassandrapmem.storage.format.RowLayout.NEW_EXPIRY;
import static io.cassandrapmem.storage.format.RowLayout.NEW_ID;
import static io.cassandrapmem.storage.format.RowLayout.NEW_TIMESTAMP;
import static io.cassandrapmem.storage.format.StoredColumn.VARIABLE_WIDTH;

/** Steps through the runs of one row in the {@link RowLayout}, and keeps its {@link CellStamp} that of the present item. */
final class CellRuns {
    private final Input in;
    private final CellStamp stamp;

    /** The id of the column being read. */
    private long id = -1;

    private int tag;
    private int itemsLeft;

    CellRuns(Input in, CellStamp stamp) {
        this.in = in;
        this.stamp = stamp;
    }

    /** Returns the id of the next column, which is below the size of the dictionary. */
    int beginColumn(int dictionarySize) {
        id++;
        beginItem(true);
        if (id < 0 || id >= dictionarySize) {
            throw in.malformed("the column id " + id + " is not in the dictionary");
        }
        return (int) id;
    }

    void beginCell() {
        beginItem(false);
    }

    /** The length of the value of a simple column that has just begun. */
    int readLength(BoundColumn column) {
        boolean hasLength = column.widthBytes == VARIABLE_WIDTH || (tag & EXPLICIT_LENGTHS) != 0;
        return hasLength ? in.readLength() : column.widthBytes;
    }

    void expectEndOfRun() {
        if (itemsLeft != 0) {
            throw in.malformed("a run lacks " + itemsLeft + " of its items");
        }
    }

    private void beginItem(boolean isColumn) {
        if (itemsLeft > 0) {
            itemsLeft--;
            return;
        }
        tag = in.readByte();
        itemsLeft = tag & EXTRA_ITEMS_MASK;
        if ((tag & NEW_ID) != 0) {
            if (!isColumn) {
                throw in.malformed("a column starts inside another");
            }
            id = in.readUnsignedVInt();
        }
        if ((tag & NEW_TIMESTAMP) != 0) {
            stamp.readTimestamp(in);
        }
        if ((tag & NEW_EXPIRY) != 0) {
            stamp.readExpiry(in);
        }
    }
}
