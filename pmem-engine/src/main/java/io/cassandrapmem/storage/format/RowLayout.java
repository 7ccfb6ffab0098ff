package io.cassandrapmem.storage.format;

/**
 * The layout of an encoded row, and its flag bits.
 *
 * <pre>
 * row     = flags [clustering] [timestamp:8 [expiry]] [deletion] column-count streak*
 * streak  = tag [id] [timestamp delta] [expiry] item{1..16}
 * item    = value                          a cell of a simple column
 *         | deletion cell-count streak*    a complex column; it ends its own streak
 *         | path value                     a cell of that complex column
 * </pre>
 *
 * <p>Columns are stored in Cassandra's order, so neither the encoder nor the decoder sorts them. The items of a streak
 * share one timestamp and expiry (a {@link CellStamp}), and the columns of a streak have consecutive ids. A streak's
 * tag flags only what differs from the previous streak. So up to 16 cells of one INSERT need only one byte in addition
 * to their values.
 */
final class RowLayout {
    // The row's flags.
    static final int STATIC = 0x01;
    static final int HAS_LIVENESS = 0x02;
    static final int LIVENESS_EXPIRES = 0x04;
    static final int HAS_DELETION = 0x08;
    static final int DELETION_IS_SHADOWABLE = 0x10;
    static final int ALL_FLAGS = 0x1F;

    // A streak's tag.
    /** The number of items in the streak, minus one. */
    static final int EXTRA_ITEMS_MASK = 0x0F;

    static final int NEW_ID = 0x10;
    static final int NEW_TIMESTAMP = 0x20;
    static final int NEW_EXPIRY = 0x40;

    /**
     * The streak's values are stored with a length although their columns have a fixed width. Tombstones and empty
     * values need this.
     */
    static final int EXPLICIT_LENGTHS = 0x80;

    private RowLayout() {}
}
