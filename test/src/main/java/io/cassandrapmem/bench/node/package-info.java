/** The benchmark of {@code scripts/bench}: real nodes, run one after another through the scripts, and its report. */
@NullMarked
package io.cassandrapmem.bench.node;

import org.jspecify.annotations.NullMarked;
