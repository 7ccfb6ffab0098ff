package io.cassandrapmem.storage.store;

import com.google.common.collect.ImmutableMap;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * What a generation's catalogue entry says about its compression dictionaries. A dictionary exists exactly while it is
 * listed here, so the commit that changes the entry is what adds or frees a dictionary. Immutable.
 */
final class CompressionState {
    static final CompressionState NEW = new CompressionState(Compressor.PLAIN, Compressor.PLAIN, true, Map.of());

    /** The state of a generation from format 1, whose wide partitions have no runs yet. */
    static final CompressionState UNCONVERTED =
            new CompressionState(Compressor.PLAIN, Compressor.PLAIN, false, Map.of());

    /** Ids are not reused, so that a slow reader never takes one dictionary for another. */
    private final int lastId;

    final int currentId;

    /** Whether everything that is stored was written with the current dictionary, which is then the only one. */
    final boolean isUniform;

    /** The checksum of each dictionary, by id. */
    final Map<Integer, Integer> checksums;

    private CompressionState(int lastId, int currentId, boolean isUniform, Map<Integer, Integer> checksums) {
        this.lastId = lastId;
        this.currentId = currentId;
        this.isUniform = isUniform;
        this.checksums = ImmutableMap.copyOf(checksums);
    }

    /** Adds a dictionary, and makes it current. */
    CompressionState with(int checksum) {
        Map<Integer, Integer> next = new LinkedHashMap<>(checksums);
        next.put(lastId + 1, checksum);
        return new CompressionState(lastId + 1, lastId + 1, false, next);
    }

    CompressionState withNoneCurrent() {
        return new CompressionState(lastId, Compressor.PLAIN, false, checksums);
    }

    /** Frees all dictionaries but the current one. */
    CompressionState uniform() {
        Map<Integer, Integer> next = new LinkedHashMap<>(checksums);
        next.keySet().removeIf(id -> id != currentId);
        return new CompressionState(lastId, currentId, true, next);
    }

    void write(Output out) {
        out.writeByte(isUniform ? 1 : 0);
        out.writeUnsignedVInt(lastId);
        out.writeUnsignedVInt(currentId);
        out.writeUnsignedVInt(checksums.size());
        checksums.forEach((id, checksum) -> {
            out.writeUnsignedVInt(id);
            out.writeUnsignedVInt(Integer.toUnsignedLong(checksum));
        });
    }

    static CompressionState read(Input in) {
        int uniform = in.readByte();
        long lastId = in.readUnsignedVInt();
        long currentId = in.readUnsignedVInt();
        if (uniform > 1 || currentId < 0 || currentId > lastId || lastId >= Integer.MAX_VALUE) {
            throw new FormatException("An entry of the catalogue uses dictionary " + currentId + " of " + lastId + ".");
        }
        Map<Integer, Integer> checksums = new LinkedHashMap<>();
        for (int left = in.readLength(); left > 0; left--) {
            checksums.put(Compressor.readId(in), (int) in.readUnsignedVInt());
        }
        return new CompressionState((int) lastId, (int) currentId, uniform == 1, checksums);
    }
}
