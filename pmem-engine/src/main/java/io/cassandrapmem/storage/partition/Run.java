package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.CompressionDictionary;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import java.util.Arrays;

/**
 * One entry of a wide partition's subtree of rows. A <b>run</b> is one row of any size, or several neighbouring rows of
 * together at most {@link #MAX_BYTES}. Its key is that of its first row. The value has one of three forms:
 *
 * <pre>
 * a row                                                    one row, uncompressed; a row's first byte is below DENSE
 * DENSE       rows  size  content                          size: that of the rows as encoded one by one
 * COMPRESSED  rows  size  dictionary  content-size  frame
 * </pre>
 *
 * <p>An instance knows the numbers before the {@linkplain RunContent content}, even if its entry was read without the
 * value. Immutable.
 */
final class Run {
    /** A write decodes and encodes a whole run, so a larger limit makes writes slower, and saves little more space. */
    static final int MAX_BYTES = 1 << 10;

    /** The usual overhead of an entry. It enters into stored sums, and so must not change. */
    private static final int ENTRY_BYTES = 48;

    private static final int DENSE = 0x80;
    private static final int COMPRESSED = 0x81;

    final Entry entry;
    final int rowCount;
    /** The total size of the rows, as they are when they have been decompressed and expanded. */
    final int plainBytes;

    final int dictionaryId;
    private final int headerBytes;
    private final long contentBytes;

    Run(Entry entry) {
        this.entry = entry;
        Input in = PartitionHeader.startOf(entry);
        int start = in.position();
        int form = in.readByte();
        boolean isRow = form < DENSE;
        long rows = isRow ? 1 : in.readUnsignedVInt();
        long bytes = isRow ? entry.storedValueLength() : in.readUnsignedVInt();
        long maxBytes = rows == 1 ? CompressionDictionary.MAX_PLAIN_BYTES : MAX_BYTES;
        if (!isRow && (form > COMPRESSED || rows < 1 || bytes < rows || bytes > maxBytes)) {
            throw new FormatException("A run has the form " + form + ", and " + rows + " rows of " + bytes + " bytes.");
        }
        this.rowCount = (int) rows;
        this.plainBytes = (int) bytes;
        this.dictionaryId = form == COMPRESSED ? Compressor.readId(in) : Compressor.PLAIN;
        this.contentBytes = form == COMPRESSED ? in.readUnsignedVInt() : 0;
        this.headerBytes = isRow ? 0 : in.position() - start;
    }

    /** Returns the value of a run. */
    static byte[] encode(RunContent run, Compressor compressor) {
        StoredRow content = run.encoded;
        byte[] frame =
                run.isWorthCompressing() ? compressor.compress(content.bytes, content.offset, content.length) : null;
        if (frame == null && run.rows.size() == 1) {
            return content.length == content.bytes.length
                    ? content.bytes
                    : Arrays.copyOfRange(content.bytes, content.offset, content.offset + content.length);
        }
        Output out = new Output(Long.BYTES * 2 + (frame == null ? content.length : frame.length));
        out.writeByte(frame == null ? DENSE : COMPRESSED);
        out.writeUnsignedVInt(run.rows.size());
        out.writeUnsignedVInt(run.plainBytes);
        if (frame == null) {
            out.writeBytes(content.bytes, content.offset, content.length);
        } else {
            out.writeUnsignedVInt(compressor.currentId());
            out.writeUnsignedVInt(content.length);
            out.writeBytes(frame, 0, frame.length);
        }
        return out.toByteArray();
    }

    /** Returns by how much a run is smaller than its rows would be as uncompressed entries of their own. */
    static int savedBytes(int rowCount, int plainBytes, int valueBytes) {
        return Math.max(0, (rowCount - 1) * ENTRY_BYTES + plainBytes - valueBytes);
    }

    int savedBytes() {
        return savedBytes(rowCount, plainBytes, entry.storedValueLength());
    }

    /** @param view the view that read the entry */
    RunContent content(View view, Compressor compressor) {
        return RunContent.decode(decompressed(view, compressor), rowCount, plainBytes);
    }

    private StoredRow decompressed(View view, Compressor compressor) {
        Entry whole = entry.whole(view);
        Input in = PartitionHeader.input(whole);
        in.skip(headerBytes);
        if (dictionaryId == Compressor.PLAIN) {
            return new StoredRow(whole.array(), in.position(), in.remaining());
        }
        byte[] content = compressor.decompress(dictionaryId, in, contentBytes);
        return new StoredRow(content, 0, content.length);
    }
}
