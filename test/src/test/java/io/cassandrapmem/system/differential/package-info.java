/**
 * Sends the same seeded random CQL to a table on the engine and to a stock table, and demands equal answers.
 *
 * <p>{@link Schemas} draws the tables, a {@link Workload} draws {@link Step}s for one of them, and {@link Twins} runs
 * each step on both sides. A step never depends on an answer, so a seed fixes the whole run. A new kind of statement is
 * a method that returns a step and a line in the workload's menu.
 *
 * <p>Two correct stores must agree whatever lies in a memtable or an SSTable, and whenever a statement arrives:
 *
 * <ul>
 *   <li>Timestamps and the time of day come from the {@link Clock}, not from the node.
 *   <li>Values that compare equal have equal bytes ({@link Scalar}): stock keeps whichever spelling it meets first.
 *   <li>Where only the node can pick timestamps ({@link Table.Kind}), they rise, and WRITETIME is not selected.
 * </ul>
 */
package io.cassandrapmem.system.differential;
