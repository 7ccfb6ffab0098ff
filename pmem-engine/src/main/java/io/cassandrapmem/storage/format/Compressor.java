package io.cassandrapmem.storage.format;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The compression dictionaries that one generation has at one moment, by id. At most one of them is <b>current</b>, and
 * compresses what is written.
 *
 * <p>A reader must obtain its compressor <em>before</em> it reads stored bytes. The compressor then has every
 * dictionary that the bytes can need: it keeps those that the generation frees later, and it leads to the compressors
 * that follow it. So a reader needs neither a lock nor a count, and a freed dictionary stays in memory for exactly as
 * long as such a reader exists.
 *
 * <p>Thread-safe. Only {@link #successor} changes, once.
 */
public final class Compressor {
    /** The id of no dictionary. */
    public static final int PLAIN = 0;

    /** Compresses nothing, and belongs to no generation. */
    public static final Compressor NONE = new Compressor(Map.of(), PLAIN);

    private final Map<Integer, CompressionDictionary> dictionaries;
    private final int currentId;
    private final @Nullable CompressionDictionary current;
    private volatile @Nullable Compressor successor;

    /** @param currentId nothing is compressed if {@code dictionaries} lacks this id */
    public Compressor(Map<Integer, CompressionDictionary> dictionaries, int currentId) {
        this.dictionaries = Map.copyOf(dictionaries);
        this.current = dictionaries.get(currentId);
        this.currentId = current == null ? PLAIN : currentId;
    }

    /** Returns the compressor that is to replace this one. The caller lets writers see the result only afterwards. */
    public Compressor followedBy(Map<Integer, CompressionDictionary> nextDictionaries, int nextCurrentId) {
        assert successor == null : "The compressor has already been replaced";
        Compressor next = new Compressor(nextDictionaries, nextCurrentId);
        successor = next;
        return next;
    }

    public Map<Integer, CompressionDictionary> dictionaries() {
        return dictionaries;
    }

    public int currentId() {
        return currentId;
    }

    public @Nullable CompressionDictionary current() {
        return current;
    }

    /** Returns a frame of the current dictionary, or null if there is no such dictionary or the frame does not pay. */
    public byte @Nullable [] compress(byte[] plain, int offset, int length) {
        return current == null ? null : current.compress(plain, offset, length);
    }

    /** Decompresses the frame that takes up the rest of {@code in}, and that must hold exactly this many bytes. */
    public byte[] decompress(int id, Input in, long plainBytes) {
        for (Compressor compressor = this; compressor != null; compressor = compressor.successor) {
            CompressionDictionary dictionary = compressor.dictionaries.get(id);
            if (dictionary != null) {
                return dictionary.decompress(in, plainBytes);
            }
        }
        throw new FormatException("Rows were compressed with dictionary " + id + ", which is lost.");
    }

    /** Reads the id of a dictionary. */
    public static int readId(Input in) {
        long id = in.readUnsignedVInt();
        if (id <= PLAIN || id > Integer.MAX_VALUE) {
            throw in.malformed("no dictionary has the id " + id);
        }
        return (int) id;
    }
}
