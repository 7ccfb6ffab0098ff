package io.cassandrapmem.art.llpl;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Tree;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * A second JVM that increments a counter in a heap until it is killed or its parent closes its output. Each commit
 * stores the count, and a value that is derived from the count. The process prints each count once the commit is
 * acknowledged. If it cannot open the heap, it prints the reason.
 */
final class ChildProcess {
    static final String TREE = "counts";
    static final int KEYS = 200;

    private ChildProcess() {}

    static Process start(Path directory, Durability durability, String... jvmOptions) throws IOException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"));
        // A killed JVM leaves behind the libraries that it has unpacked.
        command.add("-Djava.io.tmpdir=" + Path.of("target").toAbsolutePath());
        command.addAll(List.of(jvmOptions));
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), ChildProcess.class.getName()));
        command.addAll(List.of(directory.toString(), durability.name()));
        return new ProcessBuilder(command).redirectErrorStream(true).start();
    }

    static byte[] key(long count) {
        return ByteBuffer.allocate(Long.BYTES).putLong(count % KEYS).array();
    }

    static byte[] value(long count) {
        Random random = new Random(count);
        byte[] value = new byte[random.nextInt(6000)];
        random.nextBytes(value);
        return value;
    }

    public static void main(String[] arguments) {
        try {
            Forest forest =
                    new Forest(Place.open(Path.of(arguments[0]), Place.options(Durability.valueOf(arguments[1]))));
            Tree tree = forest.open(0, TREE, Priority.WRITE);
            long[] count = {0};
            while (!System.out.checkError()) {
                tree.shard().commit(Priority.WRITE, commit -> {
                    count[0] = tree.register(commit, 0) + 1;
                    tree.setRegister(commit, 0, count[0]);
                    tree.put(commit, key(count[0]), value(count[0]));
                });
                System.out.println(count[0]);
            }
        } catch (HeapException e) {
            System.out.println(e.getMessage());
        }
    }
}
