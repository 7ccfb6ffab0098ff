package io.cassandrapmem.storage.format;

import java.nio.ByteBuffer;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.marshal.ValueAccessor;

/**
 * Stores the values of a clustering or a bound with their original bytes, which a key does not preserve. The layout is
 * a count and then, for each value, its length plus one followed by its bytes, or a single 0 for null.
 */
final class ClusteringValues {
    private ClusteringValues() {}

    static <V> void write(ClusteringPrefix<V> prefix, Output out) {
        ValueAccessor<V> accessor = prefix.accessor();
        int count = prefix.size();
        out.writeUnsignedVInt(count);
        for (int i = 0; i < count; i++) {
            V value = prefix.get(i);
            if (value == null) {
                out.writeByte(0);
            } else {
                out.writeUnsignedVInt(accessor.size(value) + 1L);
                out.writeValue(value, accessor);
            }
        }
    }

    static ByteBuffer[] read(Input in, int minCount, int maxCount) {
        int count = in.readLength();
        if (count < minCount || count > maxCount) {
            throw in.malformed(count + " clustering values, in a table that has " + maxCount);
        }
        ByteBuffer[] values = new ByteBuffer[count];
        for (int i = 0; i < count; i++) {
            long code = in.readUnsignedVInt();
            if (code != 0) {
                values[i] = in.readValue(in.checkedLength(code - 1));
            }
        }
        return values;
    }
}
