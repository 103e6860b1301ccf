# yaml-language-server: $schema=../job.schema.json
# Copies many collections, each into a table of its own and with a watermark of its own.
# A collection that appears later is picked up by the next run.

reader:
  use: mongodb
  url: ${MONGODB_URL}
  database: ${MONGODB_DATABASE:-shop}
  # Quote a pattern that starts with * or !.
  collections: ['*', '!tmp_*']

incremental:
  cursor: updateDate

writer:
  use: clickhouse
  url: ${CLICKHOUSE_URL}
  database: ${CLICKHOUSE_DATABASE:-analytics}
  table: shop_{stream}

# Settings for the collections that match a name or a glob, laid over those above.
streams:
  countries:
    # Small, and without a cursor field: copy it whole on every run.
    incremental: null
  events_*:
    # Events are never updated. Only then is a creation time safe as the cursor.
    incremental:
      cursor: createDate
    writer:
      # These share one table. Its `_source` column tells their rows apart.
      table: shop_events
