package io.cassandrapmem.storage.damage;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.reflect.Reflection;
import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Durability;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.llpl.HeapPath;
import io.cassandrapmem.art.llpl.LlplMedium;
import io.cassandrapmem.art.llpl.Place;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Fault;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.Check;
import io.cassandrapmem.art.tree.Forest;
import io.cassandrapmem.art.tree.Salvage;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.store.Store;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that no flipped bit causes a wrong answer, and that {@link Check} finds every flipped bit in live data.
 *
 * <p>The test does not rely on {@link Check} to say which data is live. A byte is live if reading all the trees loads
 * it, or if flipping one of its bits makes the engine report damage.
 */
@Timeout(value = 30, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class BitFlipTest {
    /** The addresses below this hold the page directory, the bitmaps and the start of the superblock. */
    private static final int METADATA_BYTES = 40 << 10;

    private final Random random = new Random(1);
    private final List<Load> loads = new ArrayList<>();
    private final BitSet liveBytes = new BitSet();

    private record Load(int address, int length) {}

    @BeforeAll
    static void initialize() {
        RandomRows.initializeCassandra();
    }

    @ParameterizedTest
    @EnumSource(names = {"DAX", "FILE"})
    void inASimulatedHeap(MediumKind kind) {
        SimulatedMedium original = new SimulatedMedium(kind);
        Store store = open(original);
        Rows written = Rows.writtenTo(store, random);
        store.heap().close();
        findLiveBytes(original.copyTo(kind), written);

        int flips = Soak.count(500, 10_000);
        int refused = 0;
        for (int flip = 0; flip < flips; flip++) {
            int address = anyAddress();
            int bit = random.nextInt(Byte.SIZE);
            try {
                boolean noticed = flip % 2 == 0
                        ? flipAtRest(original, written.copy(), address, bit)
                        : flipWhileOpen(original, written.copy(), address, bit);
                refused += noticed ? 1 : 0;
            } catch (RuntimeException | AssertionError e) {
                throw new AssertionError("Bit " + bit + " at address " + address + ": " + e, e);
            }
        }
        assertThat(refused).isStrictlyBetween(flips / 2, flips);
    }

    @ParameterizedTest
    @EnumSource(names = {"DAX", "FILE"})
    void inAnyWordOfTheSuperblockThatOpeningReads(MediumKind kind) {
        SimulatedMedium original = new SimulatedMedium(kind);
        Store store = open(original);
        Rows.writtenTo(store, random);
        store.heap().close();
        SimulatedMedium opened = original.copyTo(kind);
        Store.open(Heap.open(recordingLoads(opened), opened.options()), occupied -> {});

        int[] words = loads.stream()
                .mapToInt(Load::address)
                .filter(address -> address >= 32 << 10 && address < METADATA_BYTES)
                .distinct()
                .toArray();
        assertThat(words).hasSizeGreaterThan(5);
        IntStream.of(words).forEach(word -> assertFoundByCheck(original, word + 3, 0));
    }

    /**
     * In a mapped heap, following a damaged address would crash the JVM. The test undoes each flip, because copying
     * this heap would be expensive.
     */
    @Test
    void inAMappedHeap(@TempDir(factory = Place.Tmpfs.class) Path directory) {
        Medium medium = LlplMedium.open(new HeapPath(directory));
        HeapOptions options = new HeapOptions(HeapOptions.MIN_SIZE_BYTES)
                .durability(Durability.PROCESS)
                .withoutThreads();
        try (Heap heap = Heap.open(recordingLoads(medium), options)) {
            Store store = Store.open(heap, occupied -> {});
            Rows rows = Rows.writtenTo(store, random);
            loads.clear();
            rows.read(store, random);
            List<Load> live = List.copyOf(loads);

            for (int left = Soak.count(100, 2000); left > 0; left--) {
                int address = within(live.get(random.nextInt(live.size())));
                long mask = 1L << (address % Long.BYTES * Byte.SIZE + random.nextInt(Byte.SIZE));
                long word = address - address % Long.BYTES;
                medium.putLong(word, medium.getLong(word) ^ mask);

                rows.read(store, random);

                assertThat(Check.findings(store.forest()))
                        .as("the findings for address %d", address)
                        .isNotEmpty();
                medium.putLong(word, medium.getLong(word) ^ mask);
                loads.clear();
            }
            assertThat(rows.refusals()).isPositive();
            assertThat(Check.findings(store.forest())).isEmpty();
        }
    }

    /** Flips a bit of a closed heap, and then opens, reads and writes it. Returns whether damage was reported. */
    private boolean flipAtRest(SimulatedMedium original, Rows rows, int address, int bit) {
        rows.attempt(() -> {
            Store store = open(flipped(original, address, bit));
            rows.read(store, random);
            rows.write(store, random);
            rows.read(store, random);
        });
        if (liveBytes.get(address) || rows.refusals() > 0) {
            assertFoundByCheck(original, address, bit);
        }
        return rows.refusals() > 0;
    }

    /**
     * Flips a bit of an open heap, reads and writes it, and then kills and reopens it. Returns whether damage was
     * reported.
     */
    private boolean flipWhileOpen(SimulatedMedium original, Rows rows, int address, int bit) {
        SimulatedMedium medium = original.copyTo(original.kind());
        Store store = open(medium);
        medium.flipBit(address, bit);
        rows.read(store, random);
        rows.write(store, random);
        rows.attempt(() -> rows.read(open(medium.crash(Fault.KILL, random)), random));
        if (liveBytes.get(address)) {
            assertFoundByCheck(original, address, bit);
        }
        return rows.refusals() > 0;
    }

    private static void assertFoundByCheck(SimulatedMedium original, int address, int bit) {
        assertThat(isFoundByCheck(flipped(original, address, bit)))
                .as("the check finds a flip at %d", address)
                .isTrue();
    }

    private static boolean isFoundByCheck(SimulatedMedium medium) {
        List<HeapException> findings = new ArrayList<>();
        try {
            Check.run(
                    new Forest(Heap.inspect(medium, findings::add), findings::add),
                    (tree, finding) -> findings.add(finding),
                    bytes -> {});
        } catch (HeapDamagedException e) {
            findings.add(e);
        }
        return !findings.isEmpty();
    }

    private void findLiveBytes(SimulatedMedium medium, Rows rows) {
        assertThat(isFoundByCheck(medium)).isFalse();
        Store store = Store.inspect(
                Heap.inspect(recordingLoads(medium), damage -> {
                    throw damage;
                }),
                damage -> {
                    throw damage;
                });
        rows.read(store, random);
        assertThat(rows.refusals()).isZero();
        for (int shard = 0; shard < store.heap().shardCount(); shard++) {
            try (Pin pin = store.heap().shard(shard).pin()) {
                store.forest()
                        .trees(shard)
                        .forEach(tree -> Salvage.entries(pin, tree, damage -> {
                                    throw damage;
                                })
                                .forEachRemaining(entry -> {}));
            }
        }
    }

    /**
     * Picks an address. Most picks choose a recorded load first and then a byte of it, so that large values do not
     * attract nearly every flip. The other picks choose from the heap's metadata, from the live bytes, or from the
     * whole used range.
     */
    private int anyAddress() {
        return switch (random.nextInt(10)) {
            case 0 -> random.nextInt(Medium.EXTENT_HEAD_BYTES, METADATA_BYTES);
            case 1 -> random.nextInt(Medium.EXTENT_HEAD_BYTES, liveBytes.length());
            case 2 -> liveBytes.nextSetBit(random.nextInt(liveBytes.length()));
            default -> within(loads.get(random.nextInt(loads.size())));
        };
    }

    private int within(Load load) {
        return load.address + random.nextInt(load.length);
    }

    /** Wraps a medium so that each read is recorded in {@link #loads} and {@link #liveBytes}. */
    private Medium recordingLoads(Medium medium) {
        return Reflection.newProxy(Medium.class, (proxy, method, arguments) -> {
            if (method.getName().equals("getLong") || method.getName().equals("read")) {
                Load load = new Load(
                        Math.toIntExact((Long) arguments[0]),
                        arguments.length == 1 ? Long.BYTES : (Integer) arguments[3]);
                loads.add(load);
                liveBytes.set(load.address, load.address + load.length);
            }
            try {
                return method.invoke(medium, arguments);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        });
    }

    private static SimulatedMedium flipped(SimulatedMedium original, int address, int bit) {
        SimulatedMedium copy = original.copyTo(original.kind());
        copy.flipBit(address, bit);
        return copy;
    }

    private static Store open(SimulatedMedium medium) {
        return Store.open(Heap.open(medium, medium.options()), occupied -> {});
    }
}
