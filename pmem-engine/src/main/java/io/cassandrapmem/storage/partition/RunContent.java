package io.cassandrapmem.storage.partition;

import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowDifferences;
import io.cassandrapmem.storage.format.RowExpansion;
import io.cassandrapmem.storage.format.RowSink;
import java.util.AbstractList;
import java.util.List;
import java.util.RandomAccess;
import org.jspecify.annotations.Nullable;

/**
 * The rows of one {@link Run}, and the bytes that encode them before any compression: the row itself if there is only
 * one, and otherwise their {@link RowDifferences}. Not thread-safe, even for reads.
 */
final class RunContent {
    /** A dictionary would save a few bytes of a smaller row, and would double the time to read it. */
    private static final int MIN_COMPRESSED_BYTES_PER_ROW = 32;

    static final RunContent EMPTY = new RunContent(List.of(), 0, new StoredRow(new byte[0], 0, 0));

    /** Getting a row throws {@link FormatException} if the encoding is malformed up to that row. */
    final List<StoredRow> rows;
    /** The total size of {@link #rows}. */
    final int plainBytes;

    final StoredRow encoded;

    private RunContent(List<StoredRow> rows, int plainBytes, StoredRow encoded) {
        this.rows = rows;
        this.plainBytes = plainBytes;
        this.encoded = encoded;
    }

    static RunContent decode(StoredRow encoded, int rowCount, int plainBytes) {
        if (rowCount > 1) {
            Input in = new Input(encoded.bytes, encoded.offset, encoded.length);
            return new RunContent(
                    new ExpandedRows(new RowExpansion(in, rowCount, plainBytes), rowCount), plainBytes, encoded);
        }
        if (encoded.length != plainBytes) {
            throw new FormatException("A run has a row of " + encoded.length + " bytes instead of " + plainBytes + ".");
        }
        return new RunContent(List.of(encoded), plainBytes, encoded);
    }

    /**
     * Adds the rows from index {@code from} up to the greater index {@code to}, exclusive, to a sink, and returns their
     * total size. Makes no object for a row. The content must have been {@linkplain #decode decoded}.
     */
    int addTo(RowSink sink, int from, int to) {
        if (rows instanceof ExpandedRows) {
            return ((ExpandedRows) rows).expansion.addTo(sink, from, to);
        }
        assert rows.size() == 1 && from == 0 && to == 1;
        sink.add(encoded.bytes, encoded.offset, encoded.length);
        return encoded.length;
    }

    boolean isWorthCompressing() {
        return encoded.length >= MIN_COMPRESSED_BYTES_PER_ROW * rows.size();
    }

    /**
     * Returns the content of a run of other rows, which must be within the limits of a run. If those rows begin with
     * all of this content's, only the rest are encoded.
     */
    RunContent changedTo(List<StoredRow> next) {
        int nextBytes = StoredRow.sizeOf(next);
        if (next.size() == 1) {
            return new RunContent(next, nextBytes, next.get(0));
        }
        assert nextBytes <= Run.MAX_BYTES;
        int kept = rows.size() > 1 && isStartOf(next) ? rows.size() : 0;
        Output out = new Output(nextBytes + Long.BYTES + (kept == 0 ? 0 : encoded.length - plainBytes));
        RowDifferences differences = new RowDifferences(out);
        if (kept > 0) {
            StoredRow last = rows.get(kept - 1);
            out.writeBytes(encoded.bytes, encoded.offset, encoded.length);
            differences.continueAfter(last.bytes, last.offset, last.length);
        }
        for (StoredRow row : next.subList(kept, next.size())) {
            differences.add(row.bytes, row.offset, row.length);
        }
        return new RunContent(next, nextBytes, new StoredRow(out.array(), 0, out.size()));
    }

    private boolean isStartOf(List<StoredRow> other) {
        boolean isStart = other.size() >= rows.size();
        for (int i = 0; isStart && i < rows.size(); i++) {
            isStart = rows.get(i).equals(other.get(i));
        }
        return isStart;
    }

    /** Makes an object for a row only when it is first asked for, because a read needs few of a run's rows. */
    private static final class ExpandedRows extends AbstractList<StoredRow> implements RandomAccess {
        private final RowExpansion expansion;
        private final @Nullable StoredRow[] made;

        ExpandedRows(RowExpansion expansion, int count) {
            this.expansion = expansion;
            this.made = new StoredRow[count];
        }

        @Override
        public StoredRow get(int index) {
            StoredRow row = made[index];
            if (row == null) {
                int end = expansion.startOf(index + 1);
                int start = expansion.startOf(index);
                row = new StoredRow(expansion.array(), start, end - start);
                made[index] = row;
            }
            return row;
        }

        @Override
        public int size() {
            return made.length;
        }
    }
}
