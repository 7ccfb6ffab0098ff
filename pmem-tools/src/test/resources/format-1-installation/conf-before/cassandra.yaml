cluster_name: 'Mine'
memtable:
  configurations:
    default:
      class_name: SkipListMemtable
num_tokens: 4
