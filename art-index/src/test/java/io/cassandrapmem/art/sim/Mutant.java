package io.cassandrapmem.art.sim;

import java.util.Arrays;
import java.util.Random;

/** Input for fuzzing a decoder. */
public final class Mutant {
    private Mutant() {}

    /**
     * Returns a copy of valid input with one to three random changes. A change may resize the copy or replace it with
     * noise.
     */
    public static byte[] of(byte[] valid, Random random) {
        byte[] bytes = valid.clone();
        for (int left = 1 + random.nextInt(3); left > 0; left--) {
            int at = random.nextInt(bytes.length);
            int rest = bytes.length - at;
            switch (random.nextInt(6)) {
                case 0 -> bytes[at] = (byte) random.nextInt();
                case 1 ->
                    Arrays.fill(bytes, at, at + Math.min(rest, 1 + random.nextInt(11)), (byte) -random.nextInt(2));
                case 2 -> System.arraycopy(bytes, at + 1, bytes, at, rest - 1);
                case 3 -> bytes = Arrays.copyOf(bytes, at + 1 + random.nextInt(rest + 2));
                case 4 -> bytes[at] ^= (byte) (1 << random.nextInt(8));
                default -> {
                    bytes = new byte[1 + random.nextInt(30)];
                    random.nextBytes(bytes);
                }
            }
        }
        return bytes;
    }
}
