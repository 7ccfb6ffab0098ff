package io.cassandrapmem.storage.format;

import org.apache.cassandra.db.DeletionTime;

/**
 * Receives the rows that a read selects from one partition, in clustering order and as they are stored. The rows'
 * format must be {@linkplain RowFormat#isFlat flat}, and the partition must have no range tombstone.
 */
public interface RowSink {
    /** Called before the first row, also if no row follows. */
    void begin(DeletionTime partitionDeletion);

    void add(byte[] bytes, int offset, int length);

    /** Returns the number of added rows that are live. */
    int count();

    /** Returns the number of deleted or expired cells and rows that are still within {@code gc_grace_seconds}. */
    int tombstones();

    /** Returns a sink that passes everything to this sink and to {@code other}, and has this sink's counts. */
    default RowSink and(RowSink other) {
        RowSink first = this;
        return new RowSink() {
            @Override
            public void begin(DeletionTime partitionDeletion) {
                first.begin(partitionDeletion);
                other.begin(partitionDeletion);
            }

            @Override
            public void add(byte[] bytes, int offset, int length) {
                first.add(bytes, offset, length);
                other.add(bytes, offset, length);
                assert first.count() == other.count() : "the sinks disagree on whether a row is live";
            }

            @Override
            public int count() {
                return first.count();
            }

            @Override
            public int tombstones() {
                return first.tombstones();
            }
        };
    }
}
