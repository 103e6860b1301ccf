// A server that refuses a write often does not say which row is at fault. Bisecting finds out, and stores all others.

export interface BisectedWrite<Row, Refusal> {
  /** Sends some rows. If the server refuses them, it stores none and returns why. Any other failure is thrown. */
  send(rows: Row[]): Promise<Refusal | undefined>;
  /** Takes each row that the server has refused on its own, in the order of the rows. */
  reject(row: Row, refusal: Refusal): void;
  /** Sees every refusal first. It throws to stop the search, for example when too many rows have been rejected. */
  check?(refusal: Refusal): void;
  /** Into how many parts refused rows are split. Default: 2. */
  parts?: number;
}

export async function sendOrBisect<Row, Refusal>(
  rows: Row[],
  write: BisectedWrite<Row, Refusal>,
): Promise<void> {
  const refusal = await write.send(rows);
  if (refusal !== undefined) await bisect(rows, refusal, write);
}

/** Splits rows that the server has refused and sends each part, until every row is either stored or rejected. */
export async function bisect<Row, Refusal>(
  rows: Row[],
  refusal: Refusal,
  write: BisectedWrite<Row, Refusal>,
): Promise<void> {
  write.check?.(refusal);
  if (rows.length === 1) {
    write.reject(rows[0]!, refusal);
    return;
  }
  const size = Math.ceil(rows.length / (write.parts ?? 2));
  for (let start = 0; start < rows.length; start += size)
    await sendOrBisect(rows.slice(start, start + size), write);
}
