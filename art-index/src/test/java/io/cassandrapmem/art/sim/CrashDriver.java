package io.cassandrapmem.art.sim;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.MediumKind;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;

/**
 * Crashes a medium at every crash point while a workload runs on it, and holds each image to the workload's
 * {@link History}. An image is recovered, checked, compared, written to, crashed once more, and compared again. Some
 * recoveries are themselves crashed at every point.
 *
 * <pre>
 * CrashDriver&lt;Rows&gt; driver = new CrashDriver&lt;&gt;(seed, history, Store::open);
 * driver.attach(medium);
 * // For each change: history.propose(lane, state), make it, history.acknowledge(lane).
 * driver.finish();
 * </pre>
 *
 * A finding is an {@link AssertionError}, thrown through the workload from the flush at which it was made.
 */
public final class CrashDriver<S> {
    private final long seed;
    private final Random random;
    private final History<S> history;
    private final Function<SimulatedMedium, Recovered<S>> recover;

    private SimulatedMedium medium;
    private int pointOdds = 1;
    private int recoveryOdds = 100;
    private boolean mayBeRefused;
    private int images;
    private AssertionError finding;

    /** Whatever is under test, opened on an image. It is never closed, so it should have no threads. */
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
                if (pointOdds > 0 && random.nextInt(pointOdds) == 0) {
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

    /** Crashes at one point in so many, or at none for zero. The default is every one. */
    public void crashOneIn(int points) {
        pointOdds = points;
    }

    /** Crashes inside one recovery in so many, or in none for zero. */
    public void crashOneRecoveryIn(int recoveries) {
        recoveryOdds = recoveries;
    }

    /** Says whether `durability: process` is about, under which a power loss may end in a refusal. */
    public void allowRefusalAfterPowerLoss(boolean value) {
        mayBeRefused = value;
    }

    /** Crashes now in every way, and throws any finding that the workload has caught. Returns the count of images. */
    public int finish() {
        for (Fault fault : Fault.values()) {
            crash(fault);
        }
        return images;
    }

    public void crash(Fault fault) {
        if (finding == null) {
            try {
                verify(image(medium, fault), recoveryOdds > 0 && random.nextInt(recoveryOdds) == 0);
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

    /** Nothing in memory outlasts a power loss, so there every crash is a kill. */
    private SimulatedMedium image(SimulatedMedium source, Fault fault) {
        images++;
        return source.crash(source.kind() == MediumKind.MEMORY ? Fault.KILL : fault, random);
    }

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
