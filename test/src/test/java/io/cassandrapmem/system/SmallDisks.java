package io.cassandrapmem.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Real file systems that a test can fill, in a mount namespace that only one node uses. They are ext4 on a loop device
 * if the tests run as root, and otherwise tmpfs, because other users cannot mount a loop device.
 */
final class SmallDisks implements AutoCloseable {
    private static final boolean IS_ROOT = System.getProperty("user.name").equals("root");

    private final Node node;
    private final Process namespace;
    private final List<String> enter = new ArrayList<>(List.of("nsenter", "--preserve-credentials", "--mount"));
    private final Path root;

    /** Creates the mount namespace, and makes every later start of the node run in that namespace. */
    SmallDisks(Node node) throws IOException {
        this.node = node;
        List<String> unshare = new ArrayList<>(List.of("unshare", "--mount", "sh", "-c", "echo ready && read -r end"));
        if (!IS_ROOT) {
            unshare.add(1, "--map-root-user");
            enter.add("--user");
        }
        namespace = new ProcessBuilder(unshare).redirectErrorStream(true).start();
        String answer = namespace.inputReader().readLine();
        assumeTrue("ready".equals(answer), "This machine allows no such namespaces: " + answer);
        enter.addAll(List.of("--target", Long.toString(namespace.pid())));
        root = Path.of("/proc/" + namespace.pid() + "/root");
        node.startThrough(enter).mountedAt(root);
    }

    /** Mounts a new file system at {@code folder}, and returns the path at which the test JVM reaches it. */
    Path mount(Path folder, int sizeMiB) throws IOException {
        Files.createDirectories(folder);
        String image = Files.createTempFile(node.scratch(), "disk", ".img").toString();
        String command = IS_ROOT
                ? "truncate -s \"$1\"M \"$2\" && mkfs.ext4 -q -m 0 -b 4096 \"$2\" && mount -o loop \"$2\" \"$0\" && rmdir \"$0/lost+found\""
                : "mount -t tmpfs -o size=\"$1\"m tmpfs \"$0\"";
        Script.run(Stream.concat(
                                enter.stream(),
                                Stream.of("sh", "-c", command, folder.toString(), Integer.toString(sizeMiB), image))
                        .toList())
                .orFail();
        return root.resolve(folder.getRoot().relativize(folder));
    }

    /** Fills a file system until only {@code leftBytes} are free. Closing the result frees the space again. */
    static Closeable fill(Path mounted, long leftBytes) throws IOException {
        Path filler = mounted.resolve("filler");
        long bulkBytes = mounted.toFile().getUsableSpace() - leftBytes - (4 << 20);
        if (bulkBytes > 0) {
            // fallocate fails if the node has meanwhile used more than the margin. The loop below then fills the disk.
            Script.run(List.of("fallocate", "--length", Long.toString(bulkBytes), filler.toString()));
        }
        try (OutputStream out = Files.newOutputStream(filler, StandardOpenOption.CREATE, StandardOpenOption.APPEND)) {
            for (int bytes : new int[] {1 << 20, 1 << 12}) {
                while (mounted.toFile().getUsableSpace() >= leftBytes + bytes) {
                    out.write(new byte[bytes]);
                }
            }
        } catch (IOException e) {
            // The node has used the remaining space, or the file system needs that space for its metadata.
            assertThat(e).hasMessageContaining("No space left");
        }
        return () -> Files.delete(filler);
    }

    @Override
    public void close() {
        namespace.destroy();
    }
}
