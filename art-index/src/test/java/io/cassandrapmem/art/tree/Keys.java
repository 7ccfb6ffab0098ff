package io.cassandrapmem.art.tree;

import java.util.Random;

/** Families of keys, each of which gives a tree a different shape. */
enum Keys {
    /** The empty key, zero bytes, and keys that are prefixes of each other. */
    PREFIXES {
        @Override
        String next(Random random) {
            return draw(random, "\0\1a\377", random.nextInt(7));
        }
    },
    /** Keys that differ in one byte, so that a single node passes through every capacity. */
    ONE_BYTE {
        @Override
        String next(Random random) {
            return "node" + (random.nextInt(100) == 0 ? "" : (char) random.nextInt(256));
        }
    },
    /** Key bytes that hash to the same slot in every node of fewer than 256 slots. */
    COLLIDING {
        @Override
        String next(Random random) {
            return "" + (char) (64 * random.nextInt(4) + random.nextInt(9)) + (char) (16 * random.nextInt(16));
        }
    },
    /** Keys with long compressed paths, which fork and end at any depth. */
    LONG_PATHS {
        @Override
        String next(Random random) {
            char[] key = "p".repeat(random.nextInt(8) * 5 + random.nextInt(2)).toCharArray();
            for (int forks = random.nextInt(3); forks > 0 && key.length > 0; forks--) {
                key[random.nextInt(key.length)] = "\0oq".charAt(random.nextInt(3));
            }
            return new String(key);
        }
    },
    UNIFORM {
        @Override
        String next(Random random) {
            byte[] key = new byte[8];
            random.nextBytes(key);
            return Bytes.text(key);
        }
    };

    abstract String next(Random random);

    private static String draw(Random random, String alphabet, int length) {
        char[] key = new char[length];
        for (int i = 0; i < length; i++) {
            key[i] = alphabet.charAt(random.nextInt(alphabet.length()));
        }
        return new String(key);
    }
}
