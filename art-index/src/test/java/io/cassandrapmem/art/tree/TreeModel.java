package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.View;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;

/** The expected contents of a tree, held in {@link TreeMap}s. */
record TreeModel(NavigableMap<String, Row> rows, List<Long> registers) {
    /** A row is never changed once it is in a model, so copies of the model can share it. */
    record Row(String value, List<NavigableMap<String, String>> subtrees) {}

    static TreeModel empty() {
        return new TreeModel(new TreeMap<>(), new ArrayList<>(List.of(0L, 0L, 0L, 0L)));
    }

    TreeModel copy() {
        return new TreeModel(new TreeMap<>(rows), new ArrayList<>(registers));
    }

    /** Reads every tree of a shard, and returns the models by tree name. */
    static Map<String, TreeModel> read(Forest forest, int shard) {
        Map<String, TreeModel> models = new TreeMap<>();
        try (Pin pin = forest.heap().shard(shard).pin()) {
            forest.trees(shard).forEach(tree -> models.put(tree.name(), read(pin, tree)));
        }
        return models;
    }

    static TreeModel read(View view, Tree tree) {
        TreeModel model = empty();
        model.rows.putAll(drain(tree.cursor(view, Scan.ASCENDING), entry -> row(view, entry)));
        for (int register = 0; register < Tree.REGISTERS; register++) {
            model.registers.set(register, tree.register(view, register));
        }
        return model;
    }

    static NavigableMap<String, String> read(View view, Subtree subtree) {
        return drain(subtree.cursor(view, Scan.ASCENDING), entry -> Bytes.text(entry.value()));
    }

    static Row row(View view, Entry entry) {
        if (entry == null) {
            return null;
        }
        List<NavigableMap<String, String>> subtrees = new ArrayList<>();
        for (Subtree subtree : entry.subtrees()) {
            subtrees.add(read(view, subtree));
        }
        return new Row(Bytes.text(entry.value()), subtrees);
    }

    /** Asserts that a scan from {@code start} returns the same first 20 keys as the map. */
    static void assertScan(
            Function<Scan, Cursor> open,
            NavigableMap<String, ?> map,
            String start,
            boolean inclusive,
            boolean forward) {
        NavigableMap<String, ?> directed = forward ? map : map.descendingMap();
        List<String> expected = (start == null ? directed : directed.tailMap(start, inclusive))
                .keySet().stream().limit(20).toList();
        Cursor cursor = open.apply(Scan.from(Bytes.of(start), inclusive, forward));
        List<String> actual = new ArrayList<>();
        for (byte[] key = cursor.nextKey(); key != null && actual.size() < 20; key = cursor.nextKey()) {
            actual.add(Bytes.text(key));
        }
        assertThat(actual)
                .as("from %s, inclusive %s, forward %s", start, inclusive, forward)
                .isEqualTo(expected);

        Cursor turning = open.apply(Scan.from(Bytes.of(start), inclusive, forward));
        if (turning.next() != null) {
            turning.turnAround();
            assertThat(Stream.generate(turning::nextKey)
                            .takeWhile(Objects::nonNull)
                            .limit(5)
                            .map(Bytes::text))
                    .as("back from %s", expected.get(0))
                    .isEqualTo(directed.headMap(expected.get(0), false).descendingKeySet().stream()
                            .limit(5)
                            .toList());
        }
    }

    private static <T> NavigableMap<String, T> drain(Cursor cursor, Function<Entry, T> value) {
        NavigableMap<String, T> map = new TreeMap<>();
        for (Entry entry = cursor.next(); entry != null; entry = cursor.next()) {
            String key = Bytes.text(entry.key());
            if (!map.isEmpty() && map.lastKey().compareTo(key) >= 0) {
                throw new AssertionError("A scan gave " + key + " after " + map.lastKey());
            }
            map.put(key, value.apply(entry));
        }
        return map;
    }
}
