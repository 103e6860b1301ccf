# yaml-language-server: $schema=../job.schema.json
# Copies inserts, updates and deletes from a replica set. The documents need no cursor field.
#   sync run jobs/change-stream.yaml            catches up, and exits
#   sync run jobs/change-stream.yaml --follow   keeps going

reader:
  use: mongodb
  url: ${MONGODB_URL}
  database: ${MONGODB_DATABASE:-shop}
  collection: orders

incremental:
  changeStream: true
  # If the oplog has moved on since the last run, load everything again instead of failing.
  onLostHistory: reload

writer:
  use: clickhouse
  url: ${CLICKHOUSE_URL}
  database: ${CLICKHOUSE_DATABASE:-analytics}
  table: orders_live
