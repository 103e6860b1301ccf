/**
 * The message for a server's error that a row may have caused. A server quotes the value in such an error, and a
 * run's error reaches logs and hooks, so only the error's code is passed on.
 */
export function withheldAnswer(server: string, code: string): string {
  return `${server} answered with the error ${code}. Its message is not shown, because it may quote a row.`;
}
