/** Waits for `pending`, but throws the error of `timeoutError` after `timeout` milliseconds. */
export async function withTimeout<Result>(
  timeout: number,
  pending: Promise<Result>,
  timeoutError: () => Error,
): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(timeoutError());
    }, timeout);
  });
  try {
    return await Promise.race([pending, expiry]);
  } finally {
    clearTimeout(timer);
  }
}
