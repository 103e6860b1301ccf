# yaml-language-server: $schema=../job.schema.json
# Shapes the table for its queries: a few columns are chosen, and the rest stay inferred.

# The connections and the cursor come from this file. Its name is not inherited.
extends: any-collection.yaml

reader:
  collection: orders

writer:
  table: order_facts
  # address.city becomes the column address_city.
  flatten: 1
  overrides:
    status: LowCardinality(String)
    # Without `onLoss`, an amount with three decimals would reject its document.
    amount: { type: 'Decimal(18, 2)', onLoss: round }
  # If one of these fields changes, the run that writes the new row retires the old one.
  # `_id` is added to the end of the order.
  orderBy: [customerId]
  partitionBy: toYYYYMM(createDate)
  settings:
    index_granularity: 4096
  # order_facts_current has one row for each order, with no need for FINAL.
  view: true
