/**
 * Tests against real node processes, which they reach only as a user does: through {@code scripts/} and the driver.
 *
 * <table>
 *   <caption>System properties</caption>
 *   <tr><td>{@code node.address}<td>the loopback address of the nodes; two runs at once need different ones
 *   <tr><td>{@code memtable}<td>{@code pmem}, or a stock memtable such as {@code trie}, to check the tests themselves
 * </table>
 */
package io.cassandrapmem.system;
