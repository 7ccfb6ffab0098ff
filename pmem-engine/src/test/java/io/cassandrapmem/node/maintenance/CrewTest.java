package io.cassandrapmem.node.maintenance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.util.concurrent.Uninterruptibles;
import io.cassandrapmem.overlay.JobThread;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class CrewTest {
    private static final List<Integer> ITEMS = List.of(0, 1, 2);

    private final Crew crew = new Crew(task -> new Thread(task).start());
    private final Set<Integer> done = ConcurrentHashMap.newKeySet();

    @Test
    void allItemsRunAtOnceAsPartOfTheJob() {
        Phaser together = new Phaser(ITEMS.size());

        JobThread.run(() -> crew.forEach(ITEMS, item -> {
            together.arriveAndAwaitAdvance();
            assertThat(JobThread.isCurrent()).isTrue();
            finishLate(item);
        }));

        assertThat(done).hasSameElementsAs(ITEMS);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aFailureIsThrownAsItIsAfterTheOtherWorkHasEnded(int failing) {
        IllegalStateException failure = new IllegalStateException("thrown by the test");

        assertThatThrownBy(() -> crew.forEach(ITEMS, item -> {
                    if (item == failing) {
                        throw failure;
                    }
                    finishLate(item);
                }))
                .isSameAs(failure);

        assertThat(done).hasSize(2);
    }

    @Test
    void aHelperThatHasStartedIsAwaitedIfTheNextCannotStart() {
        AtomicInteger threads = new AtomicInteger();
        Crew oneThreadLeft = new Crew(task -> {
            if (threads.incrementAndGet() > 1) {
                throw new OutOfMemoryError("thrown by the test");
            }
            new Thread(task).start();
        });

        assertThatThrownBy(() -> oneThreadLeft.forEach(ITEMS, this::finishLate)).isInstanceOf(OutOfMemoryError.class);

        assertThat(done).containsExactly(1);
    }

    private void finishLate(int item) {
        Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(100L * item));
        done.add(item);
    }
}
