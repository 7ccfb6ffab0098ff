package io.cassandrapmem.system;

import java.nio.file.Path;

/** Where a test keeps a heap, and the strongest durability that is possible there. */
public enum Medium {
    MEMORY(Path.of("/dev/shm"), "process"),
    /** Under the checkout, because the system's temporary folder is often a tmpfs. */
    FILE(Script.ROOT.resolve("test/target"), "power");

    final Path parent;
    final String durability;

    Medium(Path parent, String durability) {
        this.parent = parent;
        this.durability = durability;
    }
}
