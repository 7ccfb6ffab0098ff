package io.cassandrapmem.art.sim;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import javax.annotation.concurrent.GuardedBy;

/**
 * The states that a recovery is allowed to find. Changes are ordered within a <b>lane</b>, such as a shard or a
 * partition. After a crash, a lane must be in the state of its last acknowledged change or of a later proposed change.
 * Null is the state of a lane that does not exist, and every lane starts in that state.
 *
 * <p>Thread-safe: this object's monitor guards all state.
 *
 * @param <S> a lane's whole state, immutable and equal by content
 */
public final class History<S> {
    /** For each lane, the acknowledged state followed by the states of the unacknowledged changes. No list is empty. */
    @GuardedBy("this")
    private final Map<Object, List<S>> lanes = new HashMap<>();

    /** Records the state that a lane will have if a change succeeds. Call it before the change can reach the medium. */
    public synchronized void propose(Object lane, S state) {
        states(lane).add(state);
    }

    /** Records that all changes proposed for a lane so far must now survive a crash. */
    public synchronized void acknowledge(Object lane) {
        List<S> states = states(lane);
        states.subList(0, states.size() - 1).clear();
    }

    public synchronized S newest(Object lane) {
        List<S> states = states(lane);
        return states.get(states.size() - 1);
    }

    public synchronized void assertAllows(Map<?, S> found) {
        Set<Object> all = new HashSet<>(lanes.keySet());
        all.addAll(found.keySet());
        for (Object lane : all) {
            List<S> states = states(lane);
            if (!states.contains(found.get(lane))) {
                throw new AssertionError("Lane " + lane + " is neither as acknowledged nor as any of the "
                        + (states.size() - 1) + " changes in flight would leave it. Found " + brief(found.get(lane))
                        + ", acknowledged " + brief(states.get(0)));
            }
        }
    }

    @GuardedBy("this")
    private List<S> states(Object lane) {
        return lanes.computeIfAbsent(lane, absent -> {
            List<S> states = new ArrayList<>();
            states.add(null);
            return states;
        });
    }

    private static String brief(Object state) {
        String text = Objects.toString(state);
        return text.substring(0, Math.min(text.length(), 2000));
    }
}
