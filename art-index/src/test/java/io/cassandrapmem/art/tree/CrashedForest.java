package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.art.heap.HeapOptions;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.CrashDriver;
import io.cassandrapmem.art.sim.History;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.tree.TreeModel.Row;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/**
 * A forest with one tree in each shard, which a {@link CrashDriver} crashes at every flush while the forest changes.
 * Each shard is one lane of the {@link History}. Not thread-safe.
 */
final class CrashedForest {
    static final int SHARDS = 2;

    private static final String NAME = "tree";

    final Random random;
    final CrashDriver<TreeModel> driver;
    SimulatedMedium medium;
    Forest forest;

    private final History<TreeModel> history = new History<>();
    private final long[] tickets = new long[SHARDS];
    private UnaryOperator<HeapOptions> options = UnaryOperator.identity();

    CrashedForest(SimulatedMedium medium, long seed) {
        this.medium = medium;
        this.random = new Random(seed);
        this.driver = new CrashDriver<>(seed, history, image -> new Survivor(openOn(image)));
        driver.attach(medium);
    }

    /** Sets the options for every later open, including the opens of crash images. */
    void options(UnaryOperator<HeapOptions> value) {
        options = value;
    }

    void open() {
        forest = openOn(medium);
        tickets[0] = 0;
        tickets[1] = 0;
    }

    /** Continues the workload on a crash image or a copy. No commit may be in flight. */
    void moveTo(SimulatedMedium next) {
        medium = next;
        driver.attach(next);
        open();
    }

    boolean isOnFile() {
        return medium.kind() == MediumKind.FILE;
    }

    /** Runs the setup part of a workload, with crashes turned off. */
    void withoutCrashes(Runnable work) {
        driver.crashOneIn(0);
        work.run();
        driver.crashOneIn(1);
    }

    Tree tree(int shard) {
        if (forest.find(shard, NAME) == null) {
            history.propose(shard, TreeModel.empty());
            forest.open(shard, NAME, Priority.WRITE);
            history.acknowledge(shard);
        }
        return forest.find(shard, NAME);
    }

    void drop(int shard) {
        Tree tree = tree(shard);
        history.propose(shard, null);
        forest.drop(tree);
        history.acknowledge(shard);
    }

    /**
     * Submits a commit without waiting for it. {@code change} receives a copy of the model, and must change the copy as
     * it changes the tree.
     */
    void submit(int shard, BiConsumer<Commit, TreeModel> change) {
        tickets[shard] = tree(shard).shard().submit(Priority.WRITE, commit -> {
            TreeModel model = history.newest(shard).copy();
            change.accept(commit, model);
            history.propose(shard, model);
        });
    }

    void await(int shard) {
        forest.heap().shard(shard).await(tickets[shard]);
        history.acknowledge(shard);
    }

    void commit(int shard, Consumer<Changes> changes) {
        submit(shard, (commit, model) -> changes.accept(new Changes(commit, tree(shard), model, random)));
        await(shard);
    }

    void put(int shard, String key, int valueBytes) {
        commit(shard, changes -> changes.put(key, valueBytes));
    }

    void remove(int shard, String key) {
        commit(shard, changes -> changes.remove(key));
    }

    void collectGarbage(int shard) {
        boolean more = true;
        while (more) {
            more = forest.collectGarbage(shard);
        }
    }

    private Forest openOn(SimulatedMedium image) {
        return new Forest(Heap.open(image, options.apply(image.options())));
    }

    record Changes(Commit commit, Tree tree, TreeModel model, Random random) {
        void put(String key, int valueBytes) {
            byte[] value = new byte[valueBytes];
            random.nextBytes(value);
            tree.put(commit, Bytes.of(key), value);
            model.rows().put(key, new Row(Bytes.text(value), List.of()));
        }

        void putWide(String key, int entries) {
            TreeMap<String, String> map = new TreeMap<>();
            Subtree subtree = Subtree.EMPTY;
            for (int i = 0; i < entries; i++) {
                map.put("row " + i, key);
                subtree = subtree.put(commit, Bytes.of("row " + i), Bytes.of(key));
            }
            tree.put(commit, Bytes.of(key), new byte[0], subtree);
            model.rows().put(key, new Row("", List.of(map)));
        }

        void remove(String key) {
            tree.remove(commit, Bytes.of(key));
            model.rows().remove(key);
        }
    }

    private record Survivor(Forest forest) implements CrashDriver.Recovered<TreeModel> {
        @Override
        public Map<Integer, TreeModel> check() {
            assertThat(Check.findings(forest)).isEmpty();
            Map<Integer, TreeModel> models = new HashMap<>();
            for (int shard = 0; shard < SHARDS; shard++) {
                models.put(shard, TreeModel.read(forest, shard).get(NAME));
            }
            return models;
        }

        @Override
        public void keepWriting(Random random) {
            int shard = random.nextInt(SHARDS);
            Tree tree = forest.open(shard, NAME, Priority.RECLAIM);
            forest.collectGarbage(shard);
            byte[] key = Bytes.of(Keys.ONE_BYTE.next(random));
            tree.shard().commit(Priority.RECLAIM, commit -> {
                tree.remove(commit, key);
                tree.put(commit, key, key);
            });
            assertThat(tree.get(key)).isEqualTo(key);
        }
    }
}
