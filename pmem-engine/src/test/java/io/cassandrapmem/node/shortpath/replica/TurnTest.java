package io.cassandrapmem.node.shortpath.replica;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.RejectedExecutionException;
import org.junit.jupiter.api.Test;

class TurnTest {
    private final Queue<Runnable> endOfTurn = new ArrayDeque<>();
    private final Turn turn = new Turn(endOfTurn::add);
    private final List<String> woken = new ArrayList<>();

    @Test
    void eachTurnServesNoMoreThanItsLimit() {
        for (int offered : new int[] {5000, 3, 5000}) {
            int served = 0;
            for (int i = 0; i < offered; i++) {
                turn.count();
                served += turn.isWithinLimit() ? 1 : 0;
            }

            assertThat(served).isEqualTo(Math.min(offered, Turn.MAX_REQUESTS));
            assertThat(endOfTurn).hasSize(1);
            endOfTurn.remove().run();
        }
    }

    @Test
    void eachTargetIsWokenOnceAtTheEndOfATurnAndAtOnceBetweenTurns() {
        turn.count();
        List.of("a", "b", "a").forEach(this::wake);
        turn.wake("shut down", () -> {
            throw new RejectedExecutionException();
        });
        assertThat(woken).isEmpty();

        endOfTurn.remove().run();
        assertThat(woken).containsExactlyInAnyOrder("a", "b");

        wake("c");
        assertThat(woken).endsWith("c");
    }

    @Test
    void aLongTurnWakesItsTargetsBeforeItEnds() {
        for (int i = 0; i < 2 * Turn.REQUESTS_PER_WAKE_UP; i++) {
            turn.count();
            wake("a");
        }

        assertThat(woken).containsExactly("a", "a");
    }

    private void wake(String target) {
        turn.wake(target, () -> woken.add(target));
    }
}
