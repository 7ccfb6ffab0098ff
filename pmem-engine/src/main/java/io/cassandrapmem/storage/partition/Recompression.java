package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.format.RowFormat;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Stores one partition anew, with the current dictionary or with none, and gathers single small rows into runs. No
 * reader can tell the difference. Each {@link #step} is one bounded commit, so writes proceed between steps. A write
 * uses the current dictionary too, so what the steps have passed stays current.
 *
 * <p>Not thread-safe. A step that has thrown may be repeated.
 */
public final class Recompression {
    private static final int STEP_BYTES = 16 << 10;
    /** What looking at a run costs, as a number of bytes. */
    private static final int RUN_BYTES = 64;

    private final PartitionTree tree;
    private final byte[] key;

    /** The key of the last run that a step has covered, or null before the first step. */
    private byte @Nullable [] doneUpTo;

    private boolean isDone;

    Recompression(PartitionTree tree, byte[] key) {
        this.tree = tree;
        this.key = key;
    }

    public boolean isDone() {
        return isDone;
    }

    /** Makes the next commit without waiting for it to be durable, and returns about how many bytes it has written. */
    public long step() {
        Step step = new Step();
        // Even a step that shrinks a partition takes new pages, and frees none until a defragmentation.
        tree.partitions.shard().submit(Priority.WRITE, step::build);
        doneUpTo = step.lastKey;
        isDone = step.lastKey == null;
        return step.writtenBytes;
    }

    /** The outcome of one step, which counts only once its commit has been accepted. */
    private final class Step {
        byte @Nullable [] lastKey;
        long writtenBytes;

        void build(Commit commit) {
            RowFormat format = tree.table.format();
            PartitionEdit edit = new PartitionEdit(commit, tree, key, format);
            edit.keepsEmpty = true;
            if (edit.existed && (!edit.header.wide || rewriteSome(((WideContent) edit.content).runs(), format))) {
                edit.save();
            }
            writtenBytes = commit.allocatedBytes();
        }

        /** Rewrites the next stretch of outdated runs, and returns false if the step has found none. */
        private boolean rewriteSome(Runs runs, RowFormat format) {
            if (doneUpTo == null) {
                lastKey = Runs.STATIC_KEY;
                Run staticRow = runs.at(Runs.STATIC_KEY);
                if (staticRow != null && hasOtherDictionary(staticRow, runs)) {
                    return rewrite(runs, format, List.of(staticRow));
                }
            }
            List<Run> stretch = new ArrayList<>();
            Iterator<Run> following = runs.scan(Scan.after(doneUpTo == null ? Runs.STATIC_KEY : doneUpTo));
            for (int bytes = 0; bytes < STEP_BYTES; bytes += RUN_BYTES) {
                if (!following.hasNext()) {
                    lastKey = null;
                    break;
                }
                Run run = following.next();
                lastKey = run.entry.key();
                if (hasOtherDictionary(run, runs) || (run.rowCount == 1 && run.plainBytes <= Run.MAX_BYTES / 2)) {
                    stretch.add(run);
                    bytes += run.plainBytes;
                } else if (!stretch.isEmpty()) {
                    break;
                }
            }
            return !stretch.isEmpty() && rewrite(runs, format, stretch);
        }

        private boolean hasOtherDictionary(Run run, Runs runs) {
            return run.dictionaryId != runs.compressor.currentId()
                    && run.plainBytes <= CompressionDictionary.MAX_PLAIN_BYTES;
        }

        private boolean rewrite(Runs runs, RowFormat format, List<Run> stretch) {
            RunEdit.rewriting(runs, format, stretch).save();
            return true;
        }
    }
}
