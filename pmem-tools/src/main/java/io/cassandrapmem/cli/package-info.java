/** What the programs behind {@code scripts/} share: how they parse arguments, print, and report a failure. */
@NullMarked
package io.cassandrapmem.cli;

import org.jspecify.annotations.NullMarked;
