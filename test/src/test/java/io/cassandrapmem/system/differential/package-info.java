/**
 * Sends the same seeded random CQL to a table on the engine and to a stock table, and requires equal answers.
 *
 * <p>{@link Schemas} generates tables, a {@link Workload} generates one table's {@link Step}s, and {@link Twins} runs
 * each step on both tables. A step never depends on an answer, so a seed fixes the whole run. To add a kind of
 * statement, write a method that generates it, and give that method a weight in the constructor of {@link Workload}.
 *
 * <p>These rules make two correct stores agree, regardless of what has been flushed and of when a statement arrives:
 *
 * <ul>
 *   <li>Timestamps and the time of day come from the {@link Clock}, not from the node.
 *   <li>Values that compare equal have equal bytes ({@link Scalar}): stock keeps the first encoding that it sees.
 *   <li>Where only the node can pick timestamps ({@link Table.Kind}), they rise, and WRITETIME is not selected.
 * </ul>
 */
package io.cassandrapmem.system.differential;
