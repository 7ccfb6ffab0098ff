/**
 * Tests against real node processes. The tests use a node as a user does: through {@code scripts/} and the driver.
 *
 * <p>The system property {@code node.offset} is added to the nodes' loopback addresses. To run the tests twice at the
 * same time, give the second run {@code -Dnode.offset=20}.
 */
package io.cassandrapmem.system;
