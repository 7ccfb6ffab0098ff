package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.format.Output;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Copies what a compression dictionary would compress in a partition, as material for a training. */
final class ContentSample {
    /** A dictionary helps only with the start of a large row. The rest refers to that start. */
    private static final int MAX_PIECE_BYTES = 8 << 10;

    private ContentSample() {}

    /** Takes a packed partition whole, and runs from both ends of a wide one, where its oldest and newest rows are. */
    static void add(PartitionContent content, int maxBytes, List<byte[]> sample) {
        if (content instanceof PackedContent) {
            Output out = new Output();
            ((PackedContent) content).write(out);
            sample.add(Arrays.copyOf(out.array(), Math.min(out.size(), MAX_PIECE_BYTES)));
            return;
        }
        Runs runs = ((WideContent) content).runs();
        Run lastTaken = add(runs, Scan.after(Runs.STATIC_KEY), null, maxBytes / 2, sample);
        add(runs, Scan.from(null, true, false), lastTaken, maxBytes / 2, sample);
    }

    /** Returns the last run that was looked at. A descending scan stops before it reaches {@code taken}. */
    private static @Nullable Run add(Runs runs, Scan scan, @Nullable Run taken, int maxBytes, List<byte[]> sample) {
        Run run = null;
        int bytes = 0;
        for (Iterator<Run> next = runs.scan(scan); bytes < maxBytes && next.hasNext(); ) {
            run = next.next();
            if (taken != null && run.entry.compareKeyTo(taken.entry) <= 0) {
                break;
            }
            bytes += Math.min(run.plainBytes, MAX_PIECE_BYTES);
            RunContent content = run.plainBytes <= CompressionDictionary.MAX_PLAIN_BYTES ? runs.contentOf(run) : null;
            if (content != null && content.isWorthCompressing()) {
                StoredRow piece = content.encoded;
                int length = Math.min(piece.length, MAX_PIECE_BYTES);
                sample.add(Arrays.copyOfRange(piece.bytes, piece.offset, piece.offset + length));
            }
        }
        return run;
    }
}
