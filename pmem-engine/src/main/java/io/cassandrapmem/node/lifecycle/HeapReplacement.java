package io.cassandrapmem.node.lifecycle;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapLostException;
import io.cassandrapmem.art.HeapRefusedException;
import io.cassandrapmem.art.llpl.HeapCopy;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.HeapRemoval;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.node.job.Damage;
import io.cassandrapmem.storage.format.FormatException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Opens a heap. If the heap has {@code disk_copy: true}, or had it at the last run, and is missing, stale or damaged,
 * replaces it with an empty one. That loses no row, unless the heap still holds rows from a time without
 * {@code disk_copy}. Such a heap is never replaced, and neither is a heap that may be somebody else's.
 *
 * <p>Under {@code when_lost: refill}, a lost heap with the only copy of this node's rows is {@linkplain HeapReset
 * reset}.
 *
 * <p>Only the startup thread uses this class.
 */
final class HeapReplacement {
    private static final Logger LOG = LoggerFactory.getLogger(HeapReplacement.class);

    private final HeapSettings settings;
    private final HeapRecords records;
    private final HeapPath path;
    private final List<Path> dataDirectories;

    HeapReplacement(HeapSettings settings, HeapRecords records, List<Path> dataDirectories) {
        this.dataDirectories = dataDirectories;
        this.settings = settings;
        this.records = records;
        this.path = new HeapPath(settings.directory);
    }

    /**
     * Returns the opened heap, or empty if the heap is unusable and no new one can be made.
     *
     * @throws HeapException to refuse the node's start
     */
    Optional<OpenHeap> open(Supplier<OpenHeap> opening) {
        boolean isDispensable = settings.diskCopy ? !records.holdsRows() : records.holdsOnlyCopies();
        if (!isDispensable || !records.hasHadHeap()) {
            return Optional.of(openOrReset(opening));
        }
        String problem;
        try {
            OpenHeap opened = opening.get();
            if (!records.isReplacementRequested()
                    || !opened.store().soleGenerations().isEmpty()) {
                return Optional.of(opened);
            }
            opened.store().heap().close();
            problem = "A failure or damage was found in it while the node ran.";
        } catch (HeapRefusedException e) {
            if (e.foreignHeapId().filter(records::hasReplaced).isEmpty()) {
                throw e;
            }
            problem = "It is a heap that this node has replaced before.";
        } catch (HeapException | FormatException e) {
            problem = withoutRemedy(e);
        }
        return replace(problem, opening);
    }

    private OpenHeap openOrReset(Supplier<OpenHeap> opening) {
        try {
            return opening.get();
        } catch (HeapLostException | HeapDamagedException e) {
            if (!Refill.isUnattended(settings)) {
                throw e;
            }
            if (!records.wasReplicated()) {
                throw noRefill(e, "it has no record that every keyspace in the heap has another replica");
            }
            if (Boolean.getBoolean(Refill.SERVE_INCOMPLETE)) {
                throw noRefill(e, "with " + HeapReset.SERVE_INCOMPLETE + " it would serve without the rows");
            }
            LOG.error("The node resets its heap, and refills the heap from its replicas. {}", withoutRemedy(e));
            HeapReset.run(settings.name, path, dataDirectories)
                    .forEach(folder -> LOG.warn("Set aside, to be deleted after the refill: {}", folder));
            return opening.get();
        }
    }

    private static HeapException noRefill(HeapException loss, String reason) {
        return new HeapException(
                loss.getMessage() + " The node does not refill the heap by itself, because " + reason + ".", loss);
    }

    private Optional<OpenHeap> replace(String problem, Supplier<OpenHeap> opening) {
        LOG.warn(
                "The heap in {} is replaced with an empty one. No row is lost, because the commit log and the SSTables"
                        + " hold them all. {}",
                path,
                problem);
        try {
            HeapRemoval.delete(path);
            HeapCopy.delete(new HeapPath(records.savedHeap()));
            records.forgetReplaced();
            return Optional.of(opening.get());
        } catch (HeapRefusedException e) {
            throw e;
        } catch (HeapException e) {
            if (!settings.diskCopy) {
                throw e;
            }
            LOG.error(
                    "The tables of memtable configuration '{}' use Cassandra's default memtable until the next start,"
                            + " because no heap can be made. {}",
                    settings.name,
                    e.getMessage());
            return Optional.empty();
        }
    }

    /** The remedies in a heap's messages are for a heap that holds the only copy of its rows. */
    private static String withoutRemedy(RuntimeException failure) {
        return Damage.describe(failure).replaceFirst("(?s)(?<=[.?]) .*", "");
    }
}
