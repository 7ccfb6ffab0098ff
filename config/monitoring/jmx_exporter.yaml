# Rules for Prometheus's jmx_exporter. The first rule that matches an MBean applies, so to add the engine to a
# configuration of your own, put the engine's rules before your rules.
lowercaseOutputName: true
lowercaseOutputLabelNames: true
includeObjectNames:
  - org.apache.cassandra.metrics:type=PmemHeap,*
  - org.apache.cassandra.metrics:type=PmemTable,*
  - org.apache.cassandra.metrics:type=Table,*

rules:
  # The engine's rules
  - pattern: >-
      org.apache.cassandra.metrics<type=PmemHeap, scope=(\S+),
      name=(Commits|Syncs|RefusedWrites|DamageReports)><>Value
    name: cassandra_pmemheap_$2_total
    type: COUNTER
    labels: {heap: $1}
  - pattern: org.apache.cassandra.metrics<type=PmemHeap, scope=(\S+), name=(\w+)><>Value
    name: cassandra_pmemheap_$2
    type: GAUGE
    labels: {heap: $1}
  - pattern: >-
      org.apache.cassandra.metrics<type=PmemTable, keyspace=(\w+), scope=(\w+),
      name=(\w+(?:Hits|Misses|Mismatches|Fills|Evictions|Abandons))><>Value
    name: cassandra_pmemtable_$3_total
    type: COUNTER
    labels: {keyspace: $1, table: $2}
  - pattern: org.apache.cassandra.metrics<type=PmemTable, keyspace=(\w+), scope=(\w+), name=(\w+)><>Value
    name: cassandra_pmemtable_$3
    type: GAUGE
    labels: {keyspace: $1, table: $2}

  # Cassandra's own figures of a table that the dashboard shows, with the same labels
  - pattern: >-
      org.apache.cassandra.metrics<type=Table, keyspace=(\w+), scope=(\w+),
      name=(ReadLatency|WriteLatency|PercentRepaired)><>(?:Count|Value)
    name: cassandra_table_$3
    labels: {keyspace: $1, table: $2}
