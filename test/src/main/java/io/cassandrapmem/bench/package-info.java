/** JMH benchmarks. They use art-index as any library user would, and LLPL's own tree only as a peer to compare with. */
@NullMarked
package io.cassandrapmem.bench;

import org.jspecify.annotations.NullMarked;
