package io.cassandrapmem.node.tier;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import io.cassandrapmem.node.disk.StrictFiles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.lifecycle.SSTableSet;
import org.apache.cassandra.db.lifecycle.View;
import org.apache.cassandra.io.sstable.Descriptor;
import org.apache.cassandra.io.sstable.format.SSTableFormat;
import org.apache.cassandra.io.sstable.format.SSTableReader;

/**
 * A hash of a set of SSTables, from the id, the length and the digest of each. Moving an SSTable to another disk, or
 * changing its level or its repair status, leaves the hash as it is. Not thread-safe.
 */
final class Fingerprint {
    /** Each hash is kept, because an SSTable's files may be gone by the time its removal is announced. */
    private final Map<Descriptor, Long> hashes = new HashMap<>();

    static Fingerprint of(ColumnFamilyStore table) {
        Fingerprint fingerprint = new Fingerprint();
        try (ColumnFamilyStore.RefViewFragment view =
                table.selectAndReference(View.selectFunction(SSTableSet.CANONICAL))) {
            view.sstables.forEach(fingerprint::add);
        }
        return fingerprint;
    }

    /** @throws UncheckedIOException if the SSTable's digest cannot be read */
    void add(SSTableReader sstable) {
        Hasher hasher = Hashing.murmur3_128()
                .newHasher()
                .putString(sstable.descriptor.id.toString(), UTF_8)
                // A reader that a compaction has just made can report a shorter length on disk than its file has.
                .putLong(sstable.uncompressedLength())
                .putLong(sstable.getMaxTimestamp());
        if (sstable.getComponents().contains(SSTableFormat.Components.DIGEST)) {
            Path digest =
                    sstable.descriptor.fileFor(SSTableFormat.Components.DIGEST).toPath();
            StrictFiles.unchecked(() -> hasher.putBytes(Files.readAllBytes(digest)));
        }
        hashes.put(sstable.descriptor, hasher.hash().asLong());
    }

    /** Returns false if the SSTable was never added. */
    boolean remove(SSTableReader sstable) {
        return hashes.remove(sstable.descriptor) != null;
    }

    long value() {
        return hashes.values().stream().mapToLong(Long::longValue).sum();
    }
}
