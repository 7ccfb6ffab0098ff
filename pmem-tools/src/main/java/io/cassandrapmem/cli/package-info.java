/** What the programs behind {@code scripts/} share: their arguments, their output, and how they fail. Never in a node. */
@NullMarked
package io.cassandrapmem.cli;

import org.jspecify.annotations.NullMarked;
