package io.cassandrapmem.art.llpl;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Function;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Makes a page of a segment unreadable, as a poisoned cache line or a bad sector does. */
public final class BadMemory {
    public static final int PAGE_BYTES = 4096;

    private static final int PROT_READ_WRITE = 3;
    private static final int MAP_SHARED_FIXED = 0x11;

    private BadMemory() {}

    /** Returns the file offset of the first page that contains {@code text}. */
    public static int pageWith(Path segment, String text) throws IOException {
        int offset = Files.readString(segment, ISO_8859_1).indexOf(text);
        assertThat(offset).as("where %s holds %s", segment, text).isNotNegative();
        return offset & -PAGE_BYTES;
    }

    /**
     * Maps an empty file over a page, so that any access to the page raises SIGBUS until this process closes the
     * segment.
     */
    public static void poison(Path segment, long pageOffset) throws IOException {
        long base = Files.readAllLines(Path.of("/proc/self/maps")).stream()
                .filter(line -> line.endsWith(segment.toString()) && line.contains(" 00000000 "))
                .map(line -> Long.parseLong(line.substring(0, line.indexOf('-')), 16))
                .findFirst()
                .orElseThrow();
        int empty = Function.getFunction("c", "memfd_create").invokeInt(new Object[] {"poison", 0});
        long mapped = Function.getFunction("c", "mmap").invokeLong(new Object[] {
            base + pageOffset, (long) PAGE_BYTES, PROT_READ_WRITE, MAP_SHARED_FIXED, empty, 0L
        });
        Function.getFunction("c", "close").invokeInt(new Object[] {empty});
        assertThat(mapped).isEqualTo(base + pageOffset);
    }

    /**
     * Returns a fault that fails each {@code pread} at the page's offset: of the whole page, and of its first sector.
     */
    public static FailingCall badSector(int pageOffset) {
        return new FailingCall(FailingCall.Call.PREAD, FailingCall.EIO).where(3, pageOffset);
    }
}
