package io.cassandrapmem.install;

import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.cli.UserPath;
import io.cassandrapmem.config.HeapSettings;
import io.cassandrapmem.config.Sizes;
import io.cassandrapmem.host.HeapSite;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;

/** Checks the place of a heap as {@code pmemtool doctor} does, before the installer changes anything. */
final class HeapPlace {
    private HeapPlace() {}

    /**
     * Refuses a place that cannot hold the heap, and adds advice for one that can. A heap that exists has proved its
     * place, and only its parameters are checked.
     *
     * @param looks false if the node will have other file systems than this machine
     */
    static void check(HeapSettings settings, YamlFile yaml, boolean looks, InstallPlan plan) throws IOException {
        HeapPath path = new HeapPath(settings.directory);
        if (settings.durability == Durability.POWER && path.isInMemory()) {
            throw settings.refusal(settings.directory + " lies in memory, which cannot give durability power. Give"
                    + " --pmem directory=DIR on a disk or on persistent memory, --pmem disk_copy=true to keep"
                    + " every row on disk too, or --pmem durability=process to accept that a reboot loses the heap.");
        }
        if (path.holdsHeap()) {
            return;
        }
        UserPath.requireNoVariable(path.path());
        requireOwnDirectory(settings, yaml);
        if (looks) {
            checkSite(settings, path, plan);
        }
    }

    private static void checkSite(HeapSettings settings, HeapPath path, InstallPlan plan) throws IOException {
        HeapSite site = new HeapSite(path);
        site.requireRoom();
        if (settings.sizeBytes > site.capacityBytes) {
            throw settings.refusal("size " + Sizes.format(settings.sizeBytes) + " is more than all of the "
                    + Sizes.format(site.capacityBytes) + " where " + path + " lies. Give a size such as "
                    + Sizes.formatExactly(site.suggestedSizeBytes())
                    + ", or another directory. If the node will run elsewhere, give --unchecked.");
        }
        if (settings.sizeBytes > site.roomBytes) {
            plan.advise("Caution: there is room for " + Sizes.format(site.roomBytes) + " in " + path
                    + ", so the heap will be full before it has its size.");
        }
        site.cautions().forEach(caution -> plan.advise("Caution: " + caution));
        if (!settings.diskCopy) {
            plan.advise("For a heap in " + path + ":");
            HeapSite.recommendationFor(site.medium).forEach(line -> plan.advise("  " + line));
        }
    }

    /** Cassandra reads, counts or deletes the files in its own directories. A folder in a data directory is safe. */
    private static void requireOwnDirectory(HeapSettings settings, YamlFile yaml) throws IOException {
        Path heap = realPath(settings.directory);
        for (Map.Entry<Path, String> directory : yaml.privateDirectories().entries()) {
            if (heap.startsWith(realPath(directory.getKey()))) {
                throw settings.refusal(settings.directory + " lies in Cassandra's " + directory.getValue()
                        + ". Give the heap a directory of its own.");
            }
        }
        for (Path data : yaml.dataDirectories()) {
            if (heap.equals(realPath(data))) {
                throw settings.refusal(settings.directory + " is a data directory of Cassandra's. Give the heap a"
                        + " directory of its own, such as " + yaml.defaultHeap() + ".");
            }
        }
    }

    /** Follows the links in the part of a path that exists. */
    private static Path realPath(Path path) throws IOException {
        HeapPath place = new HeapPath(path);
        Path existing = place.nearestExisting();
        return existing.toRealPath().resolve(existing.relativize(place.path()));
    }
}
