/**
 * The program behind {@code scripts/install}. The installer plans every step before it changes a file, and refuses
 * if any step cannot be taken. The installer owns {@code lib/pmem} in a Cassandra, and one marked block in each of two of its
 * configuration files.
 */
@NullMarked
package io.cassandrapmem.install;

import org.jspecify.annotations.NullMarked;
