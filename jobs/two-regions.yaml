# yaml-language-server: $schema=../job.schema.json
# Two regional databases are merged, e-mail addresses are masked, and the result goes both to ClickHouse and to
# a JSON Lines archive. Each source is read once. `sync plan` draws it.
nodes:
  eu:
    use: mongodb
    url: ${EU_MONGODB_URL}
    database: ${EU_DATABASE:-shop}
    collection: customers
    incremental: { cursor: updateDate }

  us:
    use: mongodb
    url: ${US_MONGODB_URL}
    database: ${US_DATABASE:-shop}
    collection: customers
    incremental: { cursor: updateDate, lookback: 5m }

  masked:
    use: mask
    inputs: [eu, us]
    fields: [email]
    email: true

  # The table gets a `_source` column in its key, so equal `_id`s of the two regions do not collide.
  warehouse:
    use: clickhouse
    inputs: [masked]
    url: ${CLICKHOUSE_URL}
    database: ${CLICKHOUSE_DATABASE:-analytics}
    table: all_customers

  archive:
    use: file
    inputs: [masked]
    path: ${ARCHIVE:-../archive}/customers-{reader}-{time:yyyy-MM-dd}.jsonl
