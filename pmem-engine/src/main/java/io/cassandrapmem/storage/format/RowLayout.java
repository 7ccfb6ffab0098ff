package io.cassandrapmem.storage.format;

/**
 * The bytes of a row.
 *
 * <pre>
 * row     = flags [clustering] [timestamp:8 [expiry]] [deletion] column-count run*
 * run     = tag [id] [timestamp delta] [expiry] item{1..16}
 * item    = value                          a cell of a simple column
 *         | deletion cell-count run*       a complex column; it ends its own run
 *         | path value                     a cell of that complex column
 * </pre>
 *
 * <p>Columns are stored in Cassandra's order, so nothing is sorted on the way in or out. The items of a run have
 * consecutive ids and one {@link CellStamp}, and its tag names only what differs from the run before. The cells of an
 * INSERT thus cost one byte between them, besides their values.
 */
final class RowLayout {
    // The row's flags.
    static final int STATIC = 0x01;
    static final int HAS_LIVENESS = 0x02;
    static final int LIVENESS_EXPIRES = 0x04;
    static final int HAS_DELETION = 0x08;
    static final int DELETION_IS_SHADOWABLE = 0x10;
    static final int ALL_FLAGS = 0x1F;

    // A run's tag.
    static final int EXTRA_ITEMS_MASK = 0x0F;
    static final int NEW_ID = 0x10;
    static final int NEW_TIMESTAMP = 0x20;
    static final int NEW_EXPIRY = 0x40;

    /** Values carry a length although their column has a fixed width, as tombstones and empty values must. */
    static final int EXPLICIT_LENGTHS = 0x80;

    private RowLayout() {}
}
