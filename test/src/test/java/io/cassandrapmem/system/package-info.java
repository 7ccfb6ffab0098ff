/**
 * Tests against real node processes, which they run as a user does: through {@code scripts/} and the driver.
 *
 * <p>The system property {@code node.offset} is added to their loopback addresses. Give a second run at the same time 20.
 */
package io.cassandrapmem.system;
