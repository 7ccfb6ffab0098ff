/** Runs the engine's background work, shows its state, tries it again when it fails, and reports what a failure policy must hear. */
@NullMarked
package io.cassandrapmem.node.job;

import org.jspecify.annotations.NullMarked;
