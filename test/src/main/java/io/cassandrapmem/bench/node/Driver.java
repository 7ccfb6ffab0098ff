package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Load;
import java.io.IOException;
import java.time.Duration;

/** Sends one workload to one contender. */
interface Driver {
    /** What the client has measured in one spell. */
    record Timing(long operations, double perSecond, double p50Millis, double p99Millis, double p999Millis) {
        static Timing of(Load.Outcome outcome) {
            return new Timing(
                    outcome.operations(),
                    outcome.perSecond(),
                    outcome.millisAt(50),
                    outcome.millisAt(99),
                    outcome.millisAt(99.9));
        }
    }

    interface Preparation {
        void run() throws IOException;
    }

    /** Returns a driver that keeps {@code inFlight} requests of the light client in flight. */
    static Driver closedLoop(Load load, int inFlight) {
        return spell -> Timing.of(load.withClients(inFlight, spell));
    }

    static Driver atRate(Load load, double perSecond) {
        return spell -> Timing.of(load.atRate(perSecond, spell));
    }

    Timing run(Duration spell) throws IOException;

    /** Called before each spell. The work is not measured. */
    default void prepare() throws IOException {}

    /** Returns this driver with a step that {@linkplain #prepare prepares} each spell. */
    default Driver after(Preparation preparation) {
        return new Driver() {
            @Override
            public void prepare() throws IOException {
                preparation.run();
            }

            @Override
            public Timing run(Duration spell) throws IOException {
                return Driver.this.run(spell);
            }
        };
    }
}
