package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.Lease;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.art.tree.TreeModel.Row;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CancellationException;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Compares trees and subtrees with {@code TreeMap}s. Every test ends by checking that all space is reclaimed. */
class TreePropertyTest {
    private Forest forest;
    private Tree tree;
    private Shard shard;
    private TreeModel model = TreeModel.empty();

    static Stream<Arguments> runs() {
        return Soak.seeds(2, 60)
                .boxed()
                .flatMap(seed -> Stream.of(Keys.values())
                        .map(keys -> Arguments.of(keys, seed % 2 == 0 ? MediumKind.FILE : MediumKind.MEMORY, seed)));
    }

    @ParameterizedTest
    @MethodSource("runs")
    void answersAsATreeMapDoes(Keys keys, MediumKind kind, long seed) {
        open(kind);
        Random random = new Random(seed);
        RandomEdits edits = new RandomEdits(random, keys);
        for (int removePercent : new int[] {10, 45, 90, 20}) {
            edits.removePercent(removePercent);
            for (int i = 0; i < 250; i++) {
                int changes = 1 + random.nextInt(random.nextInt(20) == 0 ? 60 : 3);
                if (random.nextInt(15) == 0) {
                    abandon(edits, changes);
                }
                long ticket = shard.submit(Priority.WRITE, commit -> {
                    IntStream.range(0, changes).forEach(change -> edits.edit(commit, tree, model));
                    edits.query(commit, tree, model);
                });
                switch (random.nextInt(40)) {
                    case 0 -> forest.collectGarbage(0);
                    case 1 -> forest.heap().tidy();
                    case 2 -> forest.defragment(0, 0, () -> random.nextInt(10) > 0);
                    default -> {}
                }
                if (random.nextInt(3) == 0) {
                    shard.await(ticket);
                    try (Pin pin = shard.pin()) {
                        edits.query(pin, tree, model);
                    }
                }
            }
            assertAsModelled();
        }
    }

    @Test
    void aNodeTakesEverySizeOnTheWayUpAndDown() {
        open(MediumKind.MEMORY);
        List<String> keys = new ArrayList<>(
                IntStream.range(0, 256).mapToObj(edge -> "" + (char) edge).toList());
        List<Integer> capacities = new ArrayList<>();
        Random random = new Random(1);
        for (boolean growing : new boolean[] {true, false}) {
            Collections.shuffle(keys, random);
            for (String key : keys) {
                if (growing) {
                    put(key, "");
                } else {
                    remove(key);
                }
                try (Pin pin = shard.pin()) {
                    long root = tree.root(pin);
                    int capacity = root == Ref.NONE || Ref.isLeaf(root) ? 0 : Node.capacity(Node.header(pin, root));
                    if (capacities.isEmpty() || capacities.get(capacities.size() - 1) != capacity) {
                        capacities.add(capacity);
                    }
                    assertThat(TreeModel.read(pin, tree)).isEqualTo(model);
                }
            }
        }
        assertThat(capacities).containsExactly(0, 4, 16, 64, 256, 64, 16, 4, 0);
    }

    @Test
    void longKeysMakeThousandsOfLevelsWithoutRecursion() {
        open(MediumKind.MEMORY);
        String longest = "k".repeat(70_000);
        put(longest, "deepest");
        put(longest + "\0", "deeper still");
        // Deepest first, so that each put forks at the root.
        for (int depth = 2500; depth > 0; depth--) {
            put("k".repeat(depth) + (depth % 2 == 0 ? "a" : "z"), "");
        }
        put("k".repeat(66_000) + "a", "fork");
        try (Pin pin = shard.pin()) {
            assertThat(Bytes.text(tree.get(pin, Bytes.of(longest)).value())).isEqualTo("deepest");
            for (String start : List.of(longest, "k".repeat(2000), "k".repeat(67_000), longest + "k")) {
                for (int way = 0; way < 4; way++) {
                    TreeModel.assertScan(scan -> tree.cursor(pin, scan), model.rows(), start, way < 2, way % 2 == 0);
                }
            }
        }
        remove(longest);
        assertAsModelled();
    }

    @Test
    void keysAndValuesEndAtEveryPlaceNearABlockBoundary() {
        open(MediumKind.MEMORY);
        Random random = new Random(1);
        for (int blocks = 1; blocks <= 3; blocks++) {
            for (int shortBy = -2; shortBy < 70; shortBy++) {
                byte[] bytes = new byte[blocks * Commit.MAX_BLOCK_BYTES - shortBy];
                random.nextBytes(bytes);
                put(blocks + "" + (char) (shortBy + 2), Bytes.text(bytes));
                put(Bytes.text(bytes), shortBy % 2 == 0 ? "" : "value");
            }
        }
        assertAsModelled();
    }

    @Test
    void aLeaseKeepsItsSubtreesWhileTheyAreChangedDroppedAndTheirSpaceWanted() {
        open(MediumKind.MEMORY);
        RandomEdits edits = new RandomEdits(new Random(1), Keys.PREFIXES);
        Runnable churn = () -> {
            for (int i = 0; i < 600; i++) {
                shard.commit(Priority.WRITE, commit -> edits.edit(commit, tree, model));
                forest.collectGarbage(0);
            }
            forest.heap().tidy();
        };
        edits.removePercent(5);
        churn.run();
        String key = model.rows().keySet().stream()
                .filter(wide -> model.rows().get(wide).subtrees().stream().anyMatch(map -> map.size() > 5))
                .findFirst()
                .orElseThrow();
        Row then = model.rows().get(key);
        Entry entry;
        Lease lease;
        try (Pin pin = shard.pin()) {
            entry = tree.get(pin, Bytes.of(key));
            lease = pin.lease();
        }

        churn.run();
        forest.defragment(0, 0, () -> true);
        forest.drop(tree);
        tree = forest.open(0, "tree", Priority.WRITE);
        model = TreeModel.empty();
        churn.run();

        assertThat(lease.use(() -> TreeModel.row(lease, entry))).isEqualTo(then);
        lease.close();
    }

    @Test
    void aLeaseThatLiesUnusedIsRevoked() {
        open(MediumKind.MEMORY);
        Lease lease;
        try (Pin pin = shard.pin()) {
            lease = pin.lease();
        }
        IntStream.range(0, 61).forEach(round -> forest.heap().tidy());
        assertThatThrownBy(() -> lease.use(() -> tree.entries(lease))).hasMessageContaining("Read again");
    }

    @Test
    void aDroppedTreeReadsAsEmptyAndRefusesChanges() {
        open(MediumKind.MEMORY);
        put("key", "value");
        forest.drop(tree);
        assertThat(tree.get(Bytes.of("key"))).isNull();
        assertThat(forest.find(0, "tree")).isNull();
        assertThatThrownBy(() -> put("key", "again")).hasMessageContaining("has been dropped");
    }

    @AfterEach
    void allSpaceComesBack() {
        forest.drop(tree);
        while (forest.collectGarbage(0)) {
            forest.heap().tidy();
        }
        forest.heap().tidy();
        assertThat(Check.findings(forest)).isEmpty();
        assertThat(shard.usedBytes()).isZero();
        assertThat(shard.ownedBytes()).isZero();
        assertThat(forest.heap().freeBytes()).isEqualTo(forest.heap().usableBytes());
    }

    private void open(MediumKind kind) {
        SimulatedMedium medium = new SimulatedMedium(kind);
        forest = new Forest(Heap.open(medium, medium.options()));
        tree = forest.open(0, "tree", Priority.WRITE);
        shard = tree.shard();
    }

    private void put(String key, String value) {
        tree.put(Bytes.of(key), Bytes.of(value));
        model.rows().put(key, new Row(value, List.of()));
    }

    private void remove(String key) {
        tree.remove(Bytes.of(key));
        model.rows().remove(key);
    }

    private void abandon(RandomEdits edits, int changes) {
        TreeModel scratch = model.copy();
        assertThatThrownBy(() -> shard.commit(Priority.WRITE, commit -> {
                    IntStream.range(0, changes).forEach(change -> edits.edit(commit, tree, scratch));
                    throw new CancellationException();
                }))
                .isInstanceOf(CancellationException.class);
    }

    private void assertAsModelled() {
        shard.commit(Priority.WRITE, commit -> {});
        assertThat(TreeModel.read(forest, 0).get("tree")).isEqualTo(model);
        assertThat(Check.findings(forest)).isEmpty();
    }
}
