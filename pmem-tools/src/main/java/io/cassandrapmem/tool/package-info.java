/**
 * The program behind {@code scripts/pmemtool}: one class for each subcommand, listed in {@code PmemTool}. Results go to
 * standard output, progress and errors to standard error.
 */
@NullMarked
package io.cassandrapmem.tool;

import org.jspecify.annotations.NullMarked;
