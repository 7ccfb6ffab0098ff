import static java.nio.charset.StandardCharsets.UTF_8;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.tree.Cursor;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Scan;
import io.cassandrapmem.art.tree.Tree;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;

/** Takes a directory and some names. Counts one visit for each name, and prints the totals of all runs so far. */
final class Visits {
    private Visits() {}

    public static void main(String[] args) {
        HeapPath directory = new HeapPath(Path.of(args[0]));
        try (Heap heap = Heap.open(LlplMedium.open(directory), new HeapOptions(64 << 20))) {
            Tree visits = new Forest(heap).open(0, "visits", Priority.WRITE);

            // One commit: after a crash, either all of these visits are counted or none is.
            visits.shard().commit(Priority.WRITE, commit -> {
                for (String name : List.of(args).subList(1, args.length)) {
                    byte[] key = name.getBytes(UTF_8);
                    Entry old = visits.get(commit, key);
                    long count = old == null ? 1 : ByteBuffer.wrap(old.value()).getLong() + 1;
                    visits.put(
                            commit,
                            key,
                            ByteBuffer.allocate(Long.BYTES).putLong(count).array());
                }
            });

            // A reader takes no lock. The pin prevents the reuse of the blocks that the reader can reach.
            try (Pin pin = visits.shard().pin()) {
                Cursor cursor = visits.cursor(pin, Scan.ASCENDING);
                for (Entry entry = cursor.next(); entry != null; entry = cursor.next()) {
                    System.out.println(new String(entry.key(), UTF_8) + " "
                            + ByteBuffer.wrap(entry.value()).getLong());
                }
            }
        }
    }
}
