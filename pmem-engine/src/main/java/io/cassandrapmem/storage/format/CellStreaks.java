package io.cassandrapmem.storage.format;

import static io.cassandrapmem.storage.format.RowLayout.EXPLICIT_LENGTHS;
import static io.cassandrapmem.storage.format.RowLayout.EXTRA_ITEMS_MASK;
import static io.cassandrapmem.storage.format.RowLayout.NEW_EXPIRY;
import static io.cassandrapmem.storage.format.RowLayout.NEW_ID;
import static io.cassandrapmem.storage.format.RowLayout.NEW_TIMESTAMP;
import static io.cassandrapmem.storage.format.StoredColumn.VARIABLE_WIDTH;

/**
 * Reads the streak headers of one row in the {@link RowLayout}. The caller begins each item here, and then reads the
 * item's content from the same {@link Input}. Once an item has begun, the {@link CellStamp} holds that item's timestamp
 * and expiry. Not thread-safe.
 */
final class CellStreaks {
    private final Input in;
    private final CellStamp stamp;

    /** The id of the column being read. */
    private long id = -1;

    /** The tag of the current streak. */
    private int tag;

    /** The number of items of the current streak that have not begun yet. */
    private int itemsLeft;

    CellStreaks(Input in, CellStamp stamp) {
        this.in = in;
        this.stamp = stamp;
    }

    /** Prepares for another row. */
    void reset() {
        id = -1;
        itemsLeft = 0;
        stamp.reset();
    }

    /** Begins the next column, and returns its id, which is less than {@code dictionarySize}. */
    int beginColumn(int dictionarySize) {
        id++;
        beginItem(true);
        return checkedId(dictionarySize);
    }

    /**
     * Begins all further items of the current streak, which must be simple columns, and returns their number. Their ids
     * follow that of the current column, and are less than {@code dictionarySize}.
     */
    int beginRestOfStreak(int dictionarySize) {
        int columns = itemsLeft;
        itemsLeft = 0;
        id += columns;
        checkedId(dictionarySize);
        return columns;
    }

    private int checkedId(int dictionarySize) {
        if (id < 0 || id >= dictionarySize) {
            throw in.malformed("the column id " + id + " is not in the dictionary");
        }
        return (int) id;
    }

    /** Begins the next cell of the current complex column. */
    void beginCell() {
        assert id >= 0 : "a cell begins outside any column";
        beginItem(false);
    }

    /** Returns the length in bytes of the value of the next simple column that has been begun. */
    int readLength(BoundColumn column) {
        boolean hasLength = column.widthBytes == VARIABLE_WIDTH || (tag & EXPLICIT_LENGTHS) != 0;
        return hasLength ? in.readLength() : column.widthBytes;
    }

    void expectEndOfStreak() {
        if (itemsLeft != 0) {
            throw in.malformed("a streak lacks " + itemsLeft + " of its items");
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
