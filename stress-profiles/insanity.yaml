# The insanity workload for cassandra-stress, on a pmem table. README.md has the commands.

keyspace: stresscql
keyspace_definition: |
  CREATE KEYSPACE stresscql WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};

table: insanitytest
# The compaction strategy governs only SSTables: those of a stock table, or of a spill.
table_definition: |
  CREATE TABLE insanitytest (
      name text,
      choice boolean,
      date timestamp,
      address inet,
      dbl double,
      lval bigint,
      fval float,
      ival int,
      uid timeuuid,
      value blob,
      PRIMARY KEY ((name, choice), date)
  ) WITH memtable = 'pmem'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

# A partition has 1 to 20 rows, about 10 on average. Text and blobs keep the tool's default of 4 to 8 bytes.
columnspec:
  - name: date
    cluster: gaussian(1..20)
  - name: lval
    population: fixed(1)

# One operation writes every row of one partition.
insert:
  partitions: fixed(1)
  select: fixed(1)/1
  batchtype: LOGGED

# "samerow" binds all values from one generated row, so an operation addresses a row that populate wrote.
queries:
  simple1:
    cql: SELECT * FROM insanitytest WHERE name = ? AND choice = ? LIMIT 100
    fields: samerow
  update:
    cql: >-
      UPDATE insanitytest SET address = ?, dbl = ?, lval = ?, fval = ?, ival = ?, uid = ?, value = ?
      WHERE name = ? AND choice = ? AND date = ?
    fields: samerow
