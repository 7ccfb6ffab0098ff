package io.cassandrapmem.storage.model;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongPredicate;
import java.util.function.UnaryOperator;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Digest;
import org.apache.cassandra.db.EmptyIterators;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.partitions.PurgeFunction;
import org.apache.cassandra.db.partitions.SingletonUnfilteredPartitionIterator;
import org.apache.cassandra.db.partitions.UnfilteredPartitionIterator;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.RangeTombstoneMarker;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.Unfiltered;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIterators;
import org.apache.cassandra.db.rows.WrappingUnfilteredRowIterator;
import org.apache.cassandra.db.transform.Transformation;
import org.apache.cassandra.net.MessagingService;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * Renders the result of a read as lines of text that a test can compare, after purging it as a replica or a client
 * would see it. The last line is the digest. Immutable.
 */
public final class Lens {
    /** Shows every row and range tombstone marker, and purges nothing. */
    public static final Lens RAW = new Lens(UnaryOperator.identity());

    private final UnaryOperator<UnfilteredRowIterator> view;

    private Lens(UnaryOperator<UnfilteredRowIterator> view) {
        this.view = view;
    }

    /** Shows what a replica sends: everything except the tombstones whose grace period has ended. */
    public static Lens replica(FakeClock clock) {
        return new Lens(rows -> purged(rows, clock.nowSecond(), clock.gcBeforeSecond()));
    }

    /** Shows what a client sees: only live data. */
    public static Lens live(FakeClock clock) {
        return new Lens(rows -> purged(rows, clock.nowSecond(), Long.MAX_VALUE));
    }

    /** Renders a partition, and closes the iterator. Returns no lines if {@code rows} is null or shows nothing. */
    public List<String> lines(UnfilteredRowIterator rows) {
        if (rows == null) {
            return List.of();
        }
        try (UnfilteredRowIterator seen = view.apply(rows)) {
            if (seen.isEmpty()) {
                return List.of();
            }
            List<String> lines =
                    new ArrayList<>(List.of(seen.partitionLevelDeletion().toString(), line(seen.staticRow())));
            Digest digest = Digest.forReadResponse();
            UnfilteredRowIterators.digest(recordingLines(seen, lines), digest, MessagingService.VERSION_50);
            lines.add(HexFormat.of().formatHex(digest.digest()));
            return lines;
        }
    }

    /**
     * Returns only the digest, which is much cheaper than all the {@link #lines}. Returns null if {@code rows} is null
     * or shows nothing.
     */
    public String digest(UnfilteredRowIterator rows) {
        if (rows == null) {
            return null;
        }
        try (UnfilteredRowIterator seen = view.apply(rows)) {
            if (seen.isEmpty()) {
                return null;
            }
            Digest digest = Digest.forReadResponse();
            UnfilteredRowIterators.digest(seen, digest, MessagingService.VERSION_50);
            return HexFormat.of().formatHex(digest.digest());
        }
    }

    /** Returns the lines of each whole partition, in the order given, and leaves out partitions that show nothing. */
    public Map<DecoratedKey, List<String>> contents(TableMetadata table, Iterator<? extends Partition> partitions) {
        Map<DecoratedKey, List<String>> contents = new LinkedHashMap<>();
        partitions.forEachRemaining(partition -> contents.put(
                partition.partitionKey(),
                lines(partition.unfilteredIterator(ColumnFilter.all(table), Slices.ALL, false))));
        contents.values().removeIf(List::isEmpty);
        return contents;
    }

    /**
     * Asserts that two reads show the same. Reports only the lines around the first difference, because a partition may
     * have thousands of lines.
     */
    public void assertSame(String what, UnfilteredRowIterator actual, UnfilteredRowIterator expected) {
        List<String> actualLines = lines(actual);
        List<String> expectedLines = lines(expected);
        int at = Arrays.mismatch(actualLines.toArray(), expectedLines.toArray());
        if (at >= 0) {
            assertThat(around(actualLines, at)).as("%s, line %d", what, at).isEqualTo(around(expectedLines, at));
        }
    }

    private static String around(List<String> lines, int at) {
        return String.join("\n", lines.subList(Math.max(0, at - 1), Math.min(lines.size(), at + 2)));
    }

    private static UnfilteredRowIterator recordingLines(UnfilteredRowIterator rows, List<String> lines) {
        return new WrappingUnfilteredRowIterator() {
            @Override
            public UnfilteredRowIterator wrapped() {
                return rows;
            }

            @Override
            public Unfiltered next() {
                Unfiltered next = rows.next();
                lines.add(next instanceof Row row ? line(row) : line((RangeTombstoneMarker) next));
                return next;
            }
        };
    }

    private static UnfilteredRowIterator purged(UnfilteredRowIterator rows, long nowSecond, long gcBeforeSecond) {
        UnfilteredPartitionIterator purged = Transformation.apply(
                new SingletonUnfilteredPartitionIterator(rows),
                new PurgeFunction(nowSecond, gcBeforeSecond, Long.MAX_VALUE, false, false) {
                    @Override
                    protected LongPredicate getPurgeEvaluator() {
                        return timestamp -> true;
                    }
                });
        return purged.hasNext()
                ? purged.next()
                : EmptyIterators.unfilteredRow(rows.metadata(), rows.partitionKey(), rows.isReverseOrder());
    }

    private static String line(RangeTombstoneMarker marker) {
        return text(marker.clustering())
                + (marker.isClose(false) ? " closes " + marker.closeDeletionTime(false) : "")
                + (marker.isOpen(false) ? " opens " + marker.openDeletionTime(false) : "");
    }

    /** Renders values in hexadecimal, because Cassandra accepts some values that it cannot print. */
    private static String line(Row row) {
        StringBuilder line = new StringBuilder(text(row.clustering()));
        line.append(row.primaryKeyLivenessInfo().timestamp())
                .append('/')
                .append(row.primaryKeyLivenessInfo().localExpirationTime());
        line.append(row.deletion().isLive() ? "" : " " + row.deletion());
        for (ColumnData data : row) {
            if (data instanceof ComplexColumnData complex
                    && !complex.complexDeletion().isLive()) {
                line.append(' ').append(data.column().name).append(':').append(complex.complexDeletion());
            }
        }
        for (Cell<?> cell : row.cells()) {
            line.append(' ').append(cell.column().name);
            line.append(
                    cell.path() == null
                            ? ""
                            : "[" + ByteBufferUtil.bytesToHex(cell.path().get(0)) + "]");
            line.append('=').append(ByteBufferUtil.bytesToHex(cell.buffer()));
            line.append('@')
                    .append(cell.timestamp())
                    .append('/')
                    .append(cell.ttl())
                    .append('/')
                    .append(cell.localDeletionTime());
        }
        return line.toString();
    }

    private static String text(ClusteringPrefix<?> prefix) {
        return prefix.kind()
                + Arrays.stream(prefix.getBufferArray())
                        .map(ByteBufferUtil::bytesToHex)
                        .toList()
                        .toString();
    }
}
