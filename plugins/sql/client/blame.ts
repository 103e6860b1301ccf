/** What a server's error says about the row that caused it. */
export interface Blame {
  column: string | undefined;
  /** The server's message, which may quote the row. */
  reason: string;
  /** The error's number and name, which never quote it. */
  code: string;
}
