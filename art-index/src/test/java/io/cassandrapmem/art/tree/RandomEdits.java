package io.cassandrapmem.art.tree;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.TreeModel.Row;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.NavigableMap;
import java.util.Random;
import java.util.TreeMap;

/** Applies the same random changes to a tree and to its model, and compares their answers to random queries. */
final class RandomEdits {
    private final Random random;
    private final Keys keys;
    private int removePercent = 30;

    RandomEdits(Random random, Keys keys) {
        this.random = random;
        this.keys = keys;
    }

    /** Sets the percentage of edits that are removals. Above 50, the tree shrinks. */
    void removePercent(int value) {
        removePercent = value;
    }

    void edit(Commit commit, Tree tree, TreeModel model) {
        if (random.nextInt(100) < removePercent) {
            String key = likelyKey(model.rows());
            assertThat(tree.remove(commit, Bytes.of(key)))
                    .isEqualTo(model.rows().remove(key) != null);
        } else if (random.nextInt(30) == 0) {
            int register = random.nextInt(Tree.REGISTERS);
            model.registers().set(register, random.nextLong() & Commit.MAX_WORD);
            tree.setRegister(commit, register, model.registers().get(register));
        } else {
            put(commit, tree, model, random.nextInt(5) == 0 ? wideKey(model) : keys.next(random));
        }
    }

    void query(View view, Tree tree, TreeModel model) {
        String key = random.nextBoolean() ? keys.next(random) : likelyKey(model.rows());
        Entry entry = tree.get(view, Bytes.of(key));
        assertThat(TreeModel.row(view, entry)).isEqualTo(model.rows().get(key));
        assertThat(tree.contains(view, Bytes.of(key))).isEqualTo(entry != null);
        assertThat(tree.entries(view)).isEqualTo(model.rows().size());
        TreeModel.assertScan(
                scan -> tree.cursor(view, scan), model.rows(), bound(key), random.nextBoolean(), random.nextBoolean());
        for (int i = 0; entry != null && i < entry.subtreeCount(); i++) {
            Subtree subtree = entry.subtree(i);
            NavigableMap<String, String> map = model.rows().get(key).subtrees().get(i);
            String inner = likelyKey(map);
            Entry found = subtree.get(view, Bytes.of(inner));
            assertThat(found == null ? null : Bytes.text(found.value())).isEqualTo(map.get(inner));
            TreeModel.assertScan(
                    scan -> subtree.cursor(view, scan), map, bound(inner), random.nextBoolean(), random.nextBoolean());
        }
    }

    private void put(Commit commit, Tree tree, TreeModel model, String key) {
        Entry old = tree.get(commit, Bytes.of(key));
        Subtree[] subtrees = old == null ? Subtree.NONE : old.subtrees();
        List<NavigableMap<String, String>> maps =
                new ArrayList<>(old == null ? List.of() : model.rows().get(key).subtrees());
        if (maps.size() < 3 && random.nextInt(15) == 0) {
            maps.add(new TreeMap<>());
            subtrees = Arrays.copyOf(subtrees, maps.size());
            subtrees[maps.size() - 1] = Subtree.EMPTY;
        }
        for (int i = 0; i < maps.size(); i++) {
            maps.set(i, new TreeMap<>(maps.get(i)));
            for (int edits = random.nextInt(random.nextInt(8) == 0 ? 40 : 4); edits > 0; edits--) {
                subtrees[i] = edit(commit, subtrees[i], maps.get(i));
            }
        }
        String value = value();
        tree.put(commit, Bytes.of(key), Bytes.of(value), subtrees);
        model.rows().put(key, new Row(value, maps));
    }

    private Subtree edit(Commit commit, Subtree subtree, NavigableMap<String, String> map) {
        if (random.nextInt(150) == 0) {
            map.clear();
            return subtree.clear(commit);
        }
        if (random.nextInt(100) < removePercent) {
            String key = likelyKey(map);
            map.remove(key);
            return subtree.remove(commit, Bytes.of(key));
        }
        String key = keys.next(random);
        map.put(key, value());
        return subtree.put(commit, Bytes.of(key), Bytes.of(map.get(key)));
    }

    private String value() {
        int roll = random.nextInt(100);
        byte[] value = new byte[random.nextInt(roll == 0 ? 3 * Commit.MAX_BLOCK_BYTES : roll < 8 ? 600 : 60)];
        random.nextBytes(value);
        return Bytes.text(value);
    }

    /** Returns a key that is usually in the map. */
    private String likelyKey(NavigableMap<String, ?> map) {
        String key = keys.next(random);
        if (map.isEmpty() || random.nextInt(8) == 0) {
            return key;
        }
        return map.ceilingKey(key) == null ? map.firstKey() : map.ceilingKey(key);
    }

    /** Returns the key of an entry that has subtrees, if there is such an entry, so that some subtrees grow large. */
    private String wideKey(TreeModel model) {
        return model.rows().keySet().stream()
                .filter(key -> !model.rows().get(key).subtrees().isEmpty())
                .findFirst()
                .orElseGet(() -> keys.next(random));
    }

    private String bound(String key) {
        return switch (random.nextInt(10)) {
            case 0 -> null;
            case 1, 2 -> key.substring(0, random.nextInt(key.length() + 1));
            case 3, 4 -> key + "\0\377".charAt(random.nextInt(2));
            default -> key;
        };
    }
}
