package io.cassandrapmem.node;

import static java.util.Objects.requireNonNull;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.llpl.HeapCopy;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import java.nio.file.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The copy that carries a heap in memory across a planned reboot. It exists from a drain to the next open and no longer, so it
 * serves once. Should one outlive that, the witness has moved on and refuses it as stale.
 */
final class SavedHeap {
    private static final Logger LOG = LoggerFactory.getLogger(SavedHeap.class);

    private final HeapSettings settings;
    private final HeapPath heap;
    private final HeapPath copy;

    SavedHeap(HeapSettings settings, Path folder) {
        this.settings = settings;
        this.heap = new HeapPath(settings.directory);
        this.copy = new HeapPath(folder);
    }

    /** Whatever {@code save_on_drain} says now: it was the last drain that made the promise. */
    void restoreIfHeapIsGone() {
        if (!heap.isDevice() && !heap.holdsHeap() && copy.holdsHeap()) {
            copy("Restoring", copy, heap);
        }
    }

    /** Ends the copy, and tells the operator now what would otherwise come as a surprise at drain. */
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

    /** The heap must have shut down. A failure is logged, because Cassandra's drain would not pass it on. */
    void save(MediumKind medium) {
        if (!settings.saveOnDrain || medium != MediumKind.MEMORY || heap.isDevice() || copy.holdsHeap()) {
            return;
        }
        try {
            if (roomBytes() < heap.sizeBytes()) {
                throw new HeapException("It takes " + Sizes.format(heap.sizeBytes()) + ", and there is "
                        + Sizes.format(roomBytes()) + " free for " + copy + ".");
            }
            copy("Saving", heap, copy);
        } catch (HeapException e) {
            LOG.error(
                    "The heap in {} is NOT saved, and a reboot would lose it. {} Mend that, then start the node and drain it again.",
                    heap,
                    e.getMessage());
            HeapCopy.delete(copy);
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
