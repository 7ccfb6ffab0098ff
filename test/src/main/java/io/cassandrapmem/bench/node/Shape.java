package io.cassandrapmem.bench.node;

import io.cassandrapmem.bench.client.Workload;
import io.cassandrapmem.bench.client.Writes;

/** A filled table of the case {@code density}, with its usual read and its usual write. */
interface Shape {
    long rows();

    Workload reads();

    Writes writes();
}
