/**
 * Tests against real node processes, which they reach only as a user does: through {@code scripts/} and the driver.
 *
 * <table>
 *   <caption>System properties</caption>
 *   <tr><td>{@code node.offset}<td>is added to the nodes' loopback addresses; give a second run at the same time 20
 *   <tr><td>{@code memtable}<td>{@code pmem}, or a stock memtable such as {@code trie}, to check the tests themselves
 * </table>
 */
package io.cassandrapmem.system;
