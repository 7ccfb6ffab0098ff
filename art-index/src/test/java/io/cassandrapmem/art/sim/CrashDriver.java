package io.cassandrapmem.art.sim;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.MediumKind;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;

/**
 * Simulates a crash at every crash point of a medium while a workload runs on it, and checks each resulting image
 * against the workload's {@link History}. An image is recovered, checked, compared with the history, and written to.
 * Some images are then crashed once more and compared again. Some recoveries are themselves crashed at every point.
 *
 * <pre>
 * CrashDriver&lt;Rows&gt; driver = new CrashDriver&lt;&gt;(seed, history, Store::open);
 * driver.attach(medium);
 * // For each change: history.propose(lane, state), make it, history.acknowledge(lane).
 * driver.finish();
 * </pre>
 *
 * A failed check is an {@link AssertionError}. It is thrown into the workload from the flush or sync at which the crash
 * was simulated, and again by every later crash.
 *
 * <p>Not thread-safe. Crash points run under the medium's monitor, on the workload's threads. Call the driver's own
 * methods only while no other thread uses the medium.
 */
public final class CrashDriver<S> {
    private final long seed;
    private final Random random;
    private final History<S> history;
    private final Function<SimulatedMedium, Recovered<S>> recover;

    private SimulatedMedium medium;
    private int crashOneInPoints = 1;
    private int crashOneInRecoveries = 100;
    private boolean mayBeRefused;
    private int images;
    /** The first failed check, or null. Kept because the workload may catch the error. */
    private AssertionError finding;

    /** The system under test, opened on a crash image. The driver never closes it, so it should start no threads. */
    public interface Recovered<S> {
        /** Checks the structure, and returns the state of each lane. */
        Map<?, S> check();

        /** Makes a few changes and waits for them. */
        void keepWriting(Random random);
    }

    public CrashDriver(long seed, History<S> history, Function<SimulatedMedium, Recovered<S>> recover) {
        this.seed = seed;
        this.random = new Random(seed);
        this.history = history;
        this.recover = recover;
    }

    public void attach(SimulatedMedium value) {
        medium = value;
        medium.observe(new SimulatedMedium.Observer() {
            @Override
            public void crashPoint(boolean before) {
                if (crashOneInPoints > 0 && random.nextInt(crashOneInPoints) == 0) {
                    if (before) {
                        crash(Fault.TEAR);
                        crash(random.nextInt(4) == 0 ? Fault.KEEP : Fault.KILL);
                    } else {
                        crash(random.nextBoolean() ? Fault.DROP : Fault.TEAR);
                    }
                }
            }
        });
    }

    /** Crashes at one in {@code points} crash points, chosen at random, or at none if 0. The default is 1. */
    public void crashOneIn(int points) {
        crashOneInPoints = points;
    }

    /** Crashes inside one in {@code recoveries} recoveries, chosen at random, or in none if 0. The default is 100. */
    public void crashOneRecoveryIn(int recoveries) {
        crashOneInRecoveries = recoveries;
    }

    /** Sets whether the heap may refuse to open after a power loss, as it must with {@code durability: process}. */
    public void allowRefusalAfterPowerLoss(boolean value) {
        mayBeRefused = value;
    }

    /**
     * Crashes now with each kind of {@link Fault}, and rethrows any earlier failed check that the workload caught.
     * Returns the number of images made so far.
     */
    public int finish() {
        for (Fault fault : Fault.values()) {
            crash(fault);
        }
        return images;
    }

    public void crash(Fault fault) {
        if (finding == null) {
            try {
                verify(image(medium, fault), crashOneInRecoveries > 0 && random.nextInt(crashOneInRecoveries) == 0);
            } catch (RuntimeException | AssertionError e) {
                finding = new AssertionError(
                        "Image " + images + " of seed " + seed + ", after " + fault + " on " + medium.kind() + ": " + e,
                        e);
            }
        }
        if (finding != null) {
            throw finding;
        }
    }

    private void verify(SimulatedMedium image, boolean crashRecovery) {
        if (crashRecovery) {
            image.observe(new SimulatedMedium.Observer() {
                @Override
                public void crashPoint(boolean before) {
                    verify(image(image, before && random.nextInt(4) == 0 ? Fault.KILL : Fault.TEAR), false);
                }
            });
        }
        Recovered<S> recovered = open(image);
        image.observe(new SimulatedMedium.Observer() {});
        if (recovered == null) {
            return;
        }
        history.assertAllows(recovered.check());
        recovered.keepWriting(random);
        Map<?, S> written = recovered.check();
        if (crashRecovery || random.nextInt(4) == 0) {
            Recovered<S> again = open(image(image, random.nextBoolean() ? Fault.DROP : Fault.TEAR));
            if (again != null && !again.check().equals(written)) {
                throw new AssertionError("A second crash lost what was recovered from the first, or written after it");
            }
        }
    }

    /**
     * Makes a crash image. A memory medium keeps nothing after a power loss, so its crashes are always process kills.
     */
    private SimulatedMedium image(SimulatedMedium source, Fault fault) {
        images++;
        return source.crash(source.kind() == MediumKind.MEMORY ? Fault.KILL : fault, random);
    }

    /** Recovers an image. Returns null if the heap was refused after a power loss and that refusal is allowed. */
    private Recovered<S> open(SimulatedMedium image) {
        try {
            return recover.apply(image);
        } catch (HeapException e) {
            if (mayBeRefused
                    && !image.bootId().equals(medium.bootId())
                    && e.getMessage().contains("when the machine went down")) {
                return null;
            }
            throw e;
        }
    }
}
