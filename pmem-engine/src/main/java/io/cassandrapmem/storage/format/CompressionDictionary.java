package io.cassandrapmem.storage.format;

import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDecompressCtx;
import com.github.luben.zstd.ZstdDictCompress;
import com.github.luben.zstd.ZstdDictDecompress;
import com.github.luben.zstd.ZstdException;
import java.lang.ref.Cleaner;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A Zstandard dictionary, with which a few hundred bytes compress as well as a large chunk of similar data does.
 * A <b>frame</b> has no magic number, checksum, length or dictionary id, because whatever stores a frame has all four.
 *
 * <p>Immutable and thread-safe. The native memory is freed once the dictionary is unreachable.
 */
public final class CompressionDictionary {
    /** Nothing larger is compressed. The limit bounds a writer's time under a shard's lock, and a reader's memory. */
    public static final int MAX_PLAIN_BYTES = 1 << 20;

    /**
     * A negative level leaves the literals without Huffman coding. Frames are then about a third larger than at level 3,
     * but decompress in a fifth less time, and every read of a compressed row waits for that.
     */
    private static final int LEVEL = -1;

    private static final int MIN_SAVED_BYTES = 16;
    private static final int MIN_SAVED_DIVISOR = 8;
    private static final int MIN_PLAIN_BYTES = 48;

    private static final Cleaner CLEANER = Cleaner.create();
    private static final ThreadLocal<Contexts> CONTEXTS = ThreadLocal.withInitial(Contexts::new);

    private final byte[] bytes;
    private final ZstdDictCompress forWriting;
    private final ZstdDictDecompress forReading;

    /** @param bytes the result of a training, which the caller has checked for damage and must not change */
    public CompressionDictionary(byte[] bytes) {
        this.bytes = bytes;
        this.forWriting = new ZstdDictCompress(bytes, LEVEL);
        this.forReading = new ZstdDictDecompress(bytes);
        CLEANER.register(this, forWriting::close);
        CLEANER.register(this, forReading::close);
    }

    /** Returns the dictionary as it is stored. The caller must not change the array. */
    public byte[] bytes() {
        return bytes;
    }

    /** Returns a frame of the given bytes, or null if a frame would not save enough to be worth decompressing. */
    public byte @Nullable [] compress(byte[] plain, int offset, int length) {
        if (length < MIN_PLAIN_BYTES || length > MAX_PLAIN_BYTES) {
            return null;
        }
        // Zstandard's bound on a frame's size. With less room, data that does not compress would cost an exception.
        byte[] frame = new byte[length + (length >> 8) + 64];
        int frameBytes = CONTEXTS.get().writing(this).compressByteArray(frame, 0, frame.length, plain, offset, length);
        return length - frameBytes < Math.max(MIN_SAVED_BYTES, length / MIN_SAVED_DIVISOR)
                ? null
                : Arrays.copyOf(frame, frameBytes);
    }

    /** Decompresses the frame that takes up the rest of {@code in}, and that must hold exactly this many bytes. */
    byte[] decompress(Input in, long plainBytes) {
        if (plainBytes < 1 || plainBytes > MAX_PLAIN_BYTES) {
            throw in.malformed("a frame claims to hold " + plainBytes + " bytes");
        }
        byte[] plain = new byte[(int) plainBytes];
        int found;
        try {
            found = CONTEXTS.get()
                    .reading(this)
                    .decompressByteArray(plain, 0, plain.length, in.array(), in.position(), in.remaining());
        } catch (ZstdException e) {
            throw in.malformed("a frame cannot be decompressed: " + e.getMessage());
        }
        if (found != plain.length) {
            throw in.malformed("a frame holds " + found + " bytes instead of " + plain.length);
        }
        return plain;
    }

    /** One thread's working memory. Each context keeps the dictionary that it has loaded reachable. */
    @SuppressWarnings("ReferenceEquality") // A context refers to one instance's native memory.
    private static final class Contexts {
        private final ZstdCompressCtx writer = new ZstdCompressCtx()
                .setMagicless(true)
                .setChecksum(false)
                .setContentSize(false)
                .setDictID(false);
        private final ZstdDecompressCtx reader = new ZstdDecompressCtx().setMagicless(true);
        private @Nullable CompressionDictionary inWriter;
        private @Nullable CompressionDictionary inReader;

        Contexts() {
            CLEANER.register(this, writer::close);
            CLEANER.register(this, reader::close);
        }

        ZstdCompressCtx writing(CompressionDictionary dictionary) {
            if (inWriter != dictionary) {
                writer.loadDict(dictionary.forWriting);
                inWriter = dictionary;
            }
            return writer;
        }

        ZstdDecompressCtx reading(CompressionDictionary dictionary) {
            if (inReader != dictionary) {
                reader.loadDict(dictionary.forReading);
                inReader = dictionary;
            }
            return reader;
        }
    }
}
