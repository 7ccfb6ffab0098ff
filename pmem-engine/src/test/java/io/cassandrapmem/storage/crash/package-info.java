/**
 * Crashes the engine's storage on a simulated medium. A {@code Workload} runs steps, and records the states that a
 * crash during each step may leave. A {@code CrashedStore} recovers one crash image and checks it. Any new kind of data
 * that the engine stores should be added to {@code TableState}. Uses {@code storage.model} and the crash driver of
 * {@code art-index}.
 */
package io.cassandrapmem.storage.crash;
