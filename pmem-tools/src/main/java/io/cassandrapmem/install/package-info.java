/**
 * The program behind {@code scripts/install}. It first works out every step, and refuses if any cannot be taken; only
 * then does it change anything. It owns {@code lib/pmem} in a Cassandra, and one marked block in each of two of its
 * configuration files.
 */
@NullMarked
package io.cassandrapmem.install;

import org.jspecify.annotations.NullMarked;
