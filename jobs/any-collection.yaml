# yaml-language-server: $schema=../job.schema.json
# Takes a collection whole, with no column list. The columns are inferred, a new field gets a new column,
# and a value that fits no column is kept as Extended JSON in `_extra`.
# That includes passwords and tokens: `sync init` writes a job that leaves them out.
#   sync run jobs/any-collection.yaml -p COLLECTION=customers

# State is kept by name, so each collection has a watermark of its own.
name: copy-${COLLECTION:-customers}

reader:
  use: mongodb
  url: ${MONGODB_URL}
  database: ${MONGODB_DATABASE:-shop}
  collection: ${COLLECTION:-customers}

incremental:
  cursor: updateDate

writer:
  use: clickhouse
  url: ${CLICKHOUSE_URL}
  database: ${CLICKHOUSE_DATABASE:-analytics}
