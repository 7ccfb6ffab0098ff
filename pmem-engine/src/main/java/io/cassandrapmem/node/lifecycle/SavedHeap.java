package io.cassandrapmem.node.lifecycle;

import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.llpl.HeapCopy;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.node.job.Job;
import io.cassandrapmem.node.job.JobBlockedException;
import io.cassandrapmem.node.job.Jobs;
import java.nio.file.Path;
import javax.annotation.concurrent.GuardedBy;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The copy on disk that preserves an in-memory heap across a planned reboot. The copy is made at a drain and deleted
 * when the heap is next opened, so it is restored at most once. If a copy does survive longer, the counter in the
 * heap's witness has advanced, and the copy is refused as stale.
 *
 * <p>The startup thread restores and deletes the copy. The thread that drains or stops the node, or that fails to open
 * the heap, saves it. This object's monitor lets only one save run at a time. Any thread may call {@link #exists}.
 */
final class SavedHeap {
    private static final Logger LOG = LoggerFactory.getLogger(SavedHeap.class);

    private final HeapSettings settings;
    private final HeapPath heap;
    private final HeapPath copy;
    private final Job job;

    /** True if this object has copied the closed heap. Any other copy may be stale or not durable, even if complete. */
    @GuardedBy("this")
    private boolean hasMadeCopy;

    SavedHeap(HeapSettings settings, Path folder, Jobs jobs) {
        this.job = jobs.create(Job.Kind.SAVE, Job.Subject.of(settings.name, ""));
        this.settings = settings;
        this.heap = new HeapPath(settings.directory);
        this.copy = new HeapPath(folder);
    }

    /**
     * Restores the copy if the heap's files are gone. Ignores the current value of {@code save_on_drain}, because the
     * last drain saved the rows under the value that applied then.
     */
    void restoreIfHeapIsGone() {
        if (!heap.isDevice() && !heap.holdsHeap() && copy.holdsHeap()) {
            copy("Restoring", copy, heap);
        }
    }

    /** Deletes the copy, and logs now if {@code save_on_drain} will have no effect or may fail at the next drain. */
    void heapOpened(MediumKind medium) {
        HeapCopy.delete(copy);
        if (!settings.saveOnDrain) {
            return;
        }
        if (medium != MediumKind.MEMORY) {
            LOG.info("save_on_drain does nothing for the heap in {}: medium {} outlives a reboot", heap, medium);
        } else if (heap.isDevice()) {
            LOG.warn("save_on_drain cannot copy the device {}, so a reboot loses its heap. Use tmpfs instead.", heap);
        } else if (roomBytes() < settings.sizeBytes) {
            LOG.warn(
                    "save_on_drain may fail: the heap in {} takes {} and can grow to {}, and there is {} free for {}",
                    heap,
                    Sizes.format(heap.sizeBytes()),
                    Sizes.format(settings.sizeBytes),
                    Sizes.format(roomBytes()),
                    copy);
        }
    }

    boolean exists() {
        return copy.holdsHeap();
    }

    boolean hasFailed() {
        return job.problem().isPresent();
    }

    /** Returns whether a drain would now fail to save the heap, for lack of disk space. */
    boolean lacksRoom(Heap open) {
        return isWanted(open) && !exists() && roomBytes() < open.mappedBytes();
    }

    private boolean isWanted(Heap open) {
        return settings.saveOnDrain && open.kind() == MediumKind.MEMORY && !heap.isDevice();
    }

    /**
     * Saves a heap that takes no more writes, if its settings ask for that. A failure is not thrown: it is logged and
     * stays listed as a failed job.
     */
    synchronized void save(Heap open) {
        if (isWanted(open)) {
            if (!job.attempt(() -> makeCopy(open))) {
                LOG.error(
                        "The heap in {} {} Remove the cause, start the node if it is down, and run `nodetool drain`.",
                        heap,
                        StoppedNode.NOT_SAVED);
            }
        }
    }

    /**
     * Like {@link #save}, but throws if the save fails, so that the drain fails. A complete copy from an earlier
     * successful save is kept.
     */
    synchronized void requireSaved(Heap open) {
        save(open);
        if (job.problem().isPresent()) {
            throw new IllegalStateException(job.failure().getMessage()
                    + " A reboot would lose the heap's rows. Remove the cause, and run `nodetool drain` again.");
        }
    }

    private synchronized void makeCopy(Heap open) {
        if (!hasMadeCopy || !copy.holdsHeap()) {
            hasMadeCopy = false;
            HeapCopy.delete(copy);
            try {
                if (roomBytes() < heap.sizeBytes()) {
                    throw new JobBlockedException("it takes " + Sizes.format(heap.sizeBytes()) + ", and there is "
                            + Sizes.format(roomBytes()) + " free for " + copy + ".");
                }
                copy("Saving", heap, copy);
                hasMadeCopy = open.isClosedCleanly();
            } catch (HeapException e) {
                HeapCopy.delete(copy);
                throw e;
            }
        }
        if (!open.isClosedCleanly()) {
            throw new JobBlockedException("the heap could not be closed, so after a reboot its copy in " + copy
                    + " is good only for `pmemtool export`." + " Start the node and drain it again.");
        }
    }

    private long roomBytes() {
        return requireNonNull(copy.path().getParent()).toFile().getUsableSpace();
    }

    private static void copy(String action, HeapPath from, HeapPath to) {
        String total = Sizes.format(from.sizeBytes());
        LOG.info("{} the heap: copying {} from {} to {}", action, total, from, to);
        HeapCopy.make(from, to, bytes -> LOG.info("{} the heap: {} of {}", action, Sizes.format(bytes), total));
        LOG.info("{} the heap: done, it is in {}", action, to);
    }
}
